"""PDF_SCANNER, through a daemon."""

import numpy as np
import pytest
from PIL import Image

from media.documents import layout, pdf_pages
from media.documents.survey import survey
from tests.deck.modules.documents.pages import TYPED, page_texts
from tests.deck.modules.documents.samples import (
    file_of,
    pdf,
    picture,
    request,
)
from worker.engines.documents import cleaning


def test_the_scanner_cleans_and_levels_scans_and_leaves_typed_pages(local_deck, user):
    dull = (
        picture()
        .rotate(4, Image.Resampling.BICUBIC, fillcolor="white")
        .point(lambda x: 70 + x // 2)
    )
    file = pdf(TYPED, [dull.rotate(180)])
    reply = user.execute(request("PDF_SCANNER", file))
    result, (typed, scanned) = file_of(reply), reply["result"]["data"]["pages"]
    assert (typed["scanned"], scanned["scanned"]) == (False, True)
    assert scanned["rotation"] % 360 == pytest.approx(176, abs=0.4)
    assert pdf_pages.render(result, 0)[0] == pdf_pages.render(file, 0)[0]
    assert "¿Algún daño en el envío?" in page_texts(result)[1]

    image, size = pdf_pages.render(result, 1)
    assert (cleaning.skew(image), np.median(image) > 250) == (0, True)
    for line in layout.scaled(survey(result, [1], 100)[0].all_lines, image.width / size[0]):
        image.paste("white", tuple(map(round, layout.bounds(line.box))))
    assert (np.asarray(image) < 128).mean() < 0.002, "The text lies over the print"
    assert file_of(user.execute(request("PDF_SCANNER", result))) == result
