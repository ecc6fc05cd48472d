"""Made-up pages, as pictures and as PDFs."""

import base64
import io

import pypdfium2 as pdfium
from PIL import Image

from tests.support.deck import contract

INVOICE = [
    (30, 30, "Cerámicas Peñalba, S.L."),
    (30, 55, "Factura nº 2025/0412"),
    (30, 80, "Fecha: 03/04/2025"),
    (30, 105, "¿Algún daño en el envío?"),
    (30, 130, "Total a pagar"),
    (200, 130, "1.234,56 €"),
]
SIZE = (300, 160)


def pdf(*pages, size=SIZE, rotate=0, trailer=b""):
    """A page is a list of (x, y from the top, text), and of pictures that fill it."""
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        None,
        b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>",
    ]

    def add(head, stream=None):
        if stream is not None:
            head = b"<<%s/Length %d>>stream\n%s\nendstream" % (head, len(stream), stream)
        objects.append(head)
        return len(objects)

    kids = []
    for page in pages:
        drawn, pictures = b"", b""
        for item in page:
            if isinstance(item, Image.Image):
                head = b"/Subtype/Image/Width %d/Height %d" % item.size
                head += b"/ColorSpace/DeviceGray/BitsPerComponent 8"
                pictures = b"/XObject<</P %d 0 R>>" % add(head, item.convert("L").tobytes())
                drawn += b"q %d 0 0 %d 0 0 cm /P Do Q\n" % size
            else:
                x, y, text = item
                drawn += b"BT /F 12 Tf %d %d Td (%s) Tj ET\n" % (
                    x,
                    size[1] - y,
                    text.encode("cp1252"),
                )
        head = b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 %d %d]/Rotate %d" % (*size, rotate)
        resources = b"/Resources<</Font<</F 3 0 R>>%s>>" % pictures
        kids.append(add(head + resources + b"/Contents %d 0 R>>" % add(b"", drawn)))
    listed = b" ".join(b"%d 0 R" % kid for kid in kids)
    objects[1] = b"<</Type/Pages/Count %d/Kids[%s]>>" % (len(kids), listed)

    file, places = bytearray(b"%PDF-1.4\n"), b""
    for number, body in enumerate(objects, 1):
        places += b"%010d 00000 n \n" % len(file)
        file += b"%d 0 obj\n%s\nendobj\n" % (number, body)
    count = len(objects) + 1
    table = b"xref\n0 %d\n0000000000 65535 f \n%s" % (count, places)
    end = b"trailer\n<</Size %d/Root 1 0 R%s>>\nstartxref\n%d\n%%%%EOF\n" % (
        count,
        trailer,
        len(file),
    )
    return bytes(file) + table + end


def encrypted_pdf():
    """Its keys fit no password, so the empty one fails as it does for any locked file."""
    keys = b"/O<%s>/U<%s>" % (b"ab" * 32, b"cd" * 32)
    return pdf(INVOICE, trailer=b"/ID[<01><01>]/Encrypt<</Filter/Standard/V 1/R 2/P -4%s>>" % keys)


def picture(page=INVOICE, size=SIZE, scale=2.5):
    with pdfium.PdfDocument(pdf(page, size=size)) as document:
        return document[0].render(scale=scale).to_pil().convert("RGB")


def tilted(image, degrees):
    return image.rotate(degrees, Image.Resampling.BICUBIC, expand=True, fillcolor="white")


def saved(image, format_="png", *further_pages, **options):
    file = io.BytesIO()
    if further_pages:
        options |= {"save_all": True, "append_images": further_pages}
    image.save(file, format_, **options)
    return file.getvalue()


def request(module, file, options=None, **blocks):
    if isinstance(file, str):
        payload = {"type": "text", "content": file}
    else:
        kind = "document" if file.startswith(b"%PDF") else "image"
        payload = {"type": kind, "encoding": "base64", "content": base64.b64encode(file).decode()}
    return contract(module, payload | {"options": options or {}}, **blocks)


def file_of(reply):
    return base64.b64decode(reply["result"]["data"]["file"])


def warnings_of(reply):
    return [warning["code"] for warning in reply["warnings"]]


def transforms(user, reply):
    steps = (step for step in user.steps(reply) if step["step_type"] == "TRANSFORM")
    return [step["module_name"] for step in steps]
