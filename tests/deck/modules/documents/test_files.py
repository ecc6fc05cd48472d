"""Opening images and PDFs, and putting their lines in order."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from contract.errors import BadInput
from media.documents import images, layout, pdf_pages
from media.documents.survey import survey
from tests.deck.modules.documents.pages import page_texts
from tests.deck.modules.documents.samples import INVOICE, pdf, picture, saved, tilted
from worker.engines.documents import cleaning

HALVES = Image.fromarray(np.repeat([[0] * 32 + [200] * 32], 32, axis=0).astype(np.uint8))


def halves(image):
    return [round(image.convert("L").getpixel((x, 16)), -2) for x in (8, 56)]


def text_of(file):
    (page,) = survey(file, [0], 100)
    return layout.page_of(1, page.size, page.lines).text


@pytest.mark.parametrize(
    "format_", ["png", "jpeg", "tiff", "webp", "gif", "bmp", "jpeg2000", "avif"]
)
def test_each_format_opens_whole_and_is_refused_when_cut_short(format_):
    file = saved(HALVES, format_)
    assert (images.check_image(file), halves(images.open_image(file))) == (1, [0, 200])
    file = saved(picture(), format_)
    with pytest.raises(BadInput, match="damaged"):
        images.check_image(file[: len(file) // 2])


def test_heic_opens():
    file = (Path(__file__).parent / "halves.heic").read_bytes()
    assert (images.check_image(file), halves(images.open_image(file))) == (1, [0, 200])


@pytest.mark.parametrize("format_", ["jpeg", "tiff", "png"])
def test_exif_rotation_is_applied_once_and_the_rest_of_exif_is_dropped(format_):
    exif = Image.Exif()
    exif[0x0112], exif[0x013B] = 6, "a photographer"
    image = images.open_image(saved(HALVES.rotate(90, expand=True), format_, exif=exif))
    assert (image.size, halves(image)) == (HALVES.size, [0, 200])
    assert b"photographer" not in images.encoded(image)[0]


def test_deep_transparent_and_fax_images_look_as_they_do_in_a_viewer():
    deep = Image.fromarray(np.asarray(HALVES).astype(np.uint16) * 200 + 2000)
    assert halves(images.open_image(saved(deep))) == [0, 300]
    clear = Image.new("RGBA", (8, 8), (0, 0, 0, 0))
    assert images.open_image(saved(clear)).getpixel((0, 0)) == (255, 255, 255)
    assert images.open_image(saved(HALVES, "tiff", dpi=(200, 100))).size == (64, 64)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("compression", ["raw", "tiff_lzw"])
def test_a_tiff_cut_anywhere_never_loses_a_page_silently(compression):
    page = HALVES.resize((8, 4))
    file = saved(page, "tiff", page, page, compression=compression)
    for length in range(len(file) + 1):
        try:
            assert images.check_image(file[:length]) == 3, length
        except BadInput:
            assert length < len(file)


def test_a_huge_page_is_rendered_small():
    image, size = pdf_pages.render(pdf(INVOICE, size=(2_000_000, 1_000_000)), 0)
    assert size == (2_000_000, 1_000_000)
    assert image.width * image.height < 1.01 * images.WORKING_PIXELS


def test_pdfs_may_be_read_from_many_threads():
    files = [pdf(*[[(30, 30, f"file {n}")]] * 10) for n in range(40)]
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(page_texts, files)) == [[f"file {n}"] * 10 for n in range(40)]


@pytest.mark.parametrize("rotate", [0, 90, 180, 270])
def test_own_text_keeps_its_order_and_its_boxes_lie_on_the_ink(rotate):
    file = pdf(INVOICE[::-1], rotate=rotate)
    assert text_of(file).splitlines()[::4] == [
        "Cerámicas Peñalba, S.L.",
        "Total a pagar\t1.234,56 €",
    ]
    image, size = pdf_pages.render(file, 0)
    for line in layout.scaled(survey(file, [0], 100)[0].lines, image.width / size[0]):
        image.paste("white", tuple(map(round, layout.bounds(line.box))))
    assert (np.asarray(image) < 128).mean() < 0.0005


def test_a_form_value_that_was_never_drawn_is_read():
    field = b"<</Subtype/Widget/FT/Tx/T(a)/V(Filled in)/DA(/F 10 Tf)/Rect[20 20 200 40]>>"
    form = b"/AcroForm<</Fields[99 0 R]/DR<</Font<</F 3 0 R>>>>>>/Pages 2 0 R"
    file = pdf([]).replace(b"/Rotate 0", b"/Annots[99 0 R]").replace(b"/Pages 2 0 R", form)
    assert (
        text_of(file.replace(b"xref\n", b"99 0 obj\n%s\nendobj\nxref\n" % field, 1)) == "Filled in"
    )


def test_what_was_typed_into_a_form_is_read():
    field = b"/Annots[<</Subtype/Widget/FT/Tx/F 4/Rect[0 0 300 160]/AP<</N 4 0 R>>>>]"
    look = b"<</Subtype/Form/BBox[0 0 300 160]/Resources<</Font<</F 3 0 R>>>>/Length"
    file = pdf([(30, 30, "Filled in")]).replace(b"/Contents 4 0 R", field)
    assert text_of(file.replace(b"<</Length", look)) == "Filled in"


def test_only_plain_black_ink_loses_its_greys():
    page = picture(scale=8)
    assert cleaning.black_and_white(page).mode == "1"
    for colour in ("navy", "silver"):
        marked = page.copy()
        marked.paste(colour, (10, 10, 200, 14))
        assert cleaning.black_and_white(marked) is None


def test_columns_of_prose_are_read_one_by_one_and_tables_row_by_row():
    left = [f"the left column goes on, line {n}" for n in "abcd"]
    right = [f"and then the right one, line {n}" for n in "abcd"]
    title = "A title that is long enough to run right across both of the columns"
    page = [(20, 20, title), (20, 130, "Something that was sold"), (400, 130, "12,50")]
    page += [(20, 50 + 15 * n, line) for n, line in enumerate(left)]
    page += [(250, 54 + 15 * n, line) for n, line in enumerate(right)]
    lines = text_of(pdf(sorted(page, key=lambda each: each[1]), size=(500, 200))).splitlines()
    assert lines == [title, *left, *right, "Something that was sold\t12,50"]


@pytest.mark.parametrize("degrees", [0, 0.8, -3, 12, -25])
def test_skew_is_measured(degrees):
    assert cleaning.skew(tilted(picture(), degrees)) == pytest.approx(-degrees, abs=0.3)


def test_a_picture_with_no_lines_is_not_turned_and_blank_paper_stays_blank():
    noise = np.random.default_rng(1).integers(0, 255, (300, 400), dtype=np.uint8)
    assert cleaning.skew(Image.fromarray(noise)) == 0
    paper = Image.fromarray(noise // 32 + 200)
    assert np.asarray(cleaning.whitened(paper)).min() > 240
