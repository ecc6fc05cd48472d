"""IMG_PREPROCESS: a picture, straightened and cleaned for reading."""
