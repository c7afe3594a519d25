import io
from datetime import date, datetime, time, timedelta
from zipfile import ZIP_DEFLATED, ZipFile

import docx
import openpyxl
import pptx
import pytest
import xlsxwriter
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

from sessions_app.attachments.decoders.office import documents
from sessions_app.attachments.decoders.office.documents import DOCX, PPTX, XLSM, XLSX, read_document
from sessions_app.attachments.reading import read_file
from sessions_app.models import Attachment
from sessions_app.models.attachment import AttachmentProblem, Unusable
from tests.support.files import files_in, heic, office_file, picture, saved
from tests.support.prompts import said

CONTRACT = r"""[header: Acme confidential]
[footer: Registered in Leeds]
# Tent order 订单
Prices are net[footnote: Without VAT.] and fixed[endnote: Until May.].
| Item | Colour | Count |
| Tent |  | 12 |
| Total |  | 12 |
Pay in [deleted: thirty][inserted: sixty] days.[comment by Wen: Too long?]
See the terms <https://example.com/terms?a=1&b=2#late>. 5*6*7 in C:\new_tents\_x
Each is ~~90~~ 80 for 10^(3) nights.
1. Delivery
  (a) By road
  (b) By rail
2. Returns
[text box: Sign here]
[picture that you cannot see: A red tent]"""
ORDERS = """[sheets: "Orders", "成本" (hidden)]
[sheet "Orders"]
A1: Code | Due | Price | Discount | Net
A2: 00420 | 2027-01-15 | £1,234.50 | 12.5% | £1,080.19 (=C2*(1-D2))
A4: Shop |  | unknown | #DIV/0! (=1/0)
[link in A4: https://example.com/shop]
[comment on C4: Ask again]
Draft figures
[sheet "成本" (hidden)]
A1: 帐篷 | 7"""
PITCH = """[slide 1]
Spring plan
North
South
Map <https://example.com/map>
[speaker notes: Mention the rain.]
[comment by Wen: Add the east]
[slide 2]
| Month | Tents |
| May | 40 |
[picture that you cannot see: A red tent]"""
SAMPLES = [("contract.docx", DOCX, CONTRACT), ("orders.xlsx", XLSX, ORDERS), ("pitch.pptx", PPTX, PITCH)]


def lines_of(document):
    return read_document(saved(document), 10_000).text.splitlines()


def with_member(content, name, change):
    output = io.BytesIO()
    with ZipFile(io.BytesIO(content)) as source, ZipFile(output, "w", ZIP_DEFLATED) as target:
        for member in source.namelist():
            target.writestr(member, change(source.read(member)) if member == name else source.read(member))
    return output.getvalue()


@pytest.mark.parametrize(("name", "media_type", "text"), SAMPLES, ids=["docx", "xlsx", "pptx"])
def test_a_file_sent_to_a_bot_reaches_the_model_whole(
    telegram, workers, model, api, media_root, name, media_type, text
):
    telegram.post(telegram.fake.media_message("file", office_file(name), name=name))
    workers.run()

    assert said(model.calls[0]) == [f'[file "{name}"]\n```text\n{text}\n```']
    [stored] = api.get(f"/sessions/{api.sessions()[0]['id']}/conversation").json()["data"][0]["attachments"]
    assert (stored["kind"], stored["media_type"]) == ("text", media_type)
    assert api.get(f"/attachments/{stored['id']}").getvalue() == office_file(name)


def test_every_media_type_fits_its_column():
    assert max(map(len, (DOCX, PPTX, XLSX, XLSM))) <= Attachment._meta.get_field("media_type").max_length


def test_a_heic_file_sent_to_a_bot_reaches_the_model_as_a_jpeg(send, model):
    send("file", heic(), name="IMG_0001.HEIC")
    [image] = files_in(model.calls[0])
    assert image.startswith(b"\xff\xd8\xff")


def test_pictures_in_a_file_are_reported_as_unread():
    assert [read_document(office_file(name), 10_000).has_unread_parts for name, *_ in SAMPLES] == [
        True,
        False,
        True,
    ]


def test_the_sender_of_a_document_that_is_only_a_scan_is_told(send, model):
    document = docx.Document()
    document.add_picture(io.BytesIO(picture()))
    assert send("file", saved(document), name="scan.docx") == ["“scan.docx”: I found no text in that file."]
    assert model.calls == []


@pytest.mark.parametrize(("name", "media_type", "text"), SAMPLES, ids=["docx", "xlsx", "pptx"])
def test_a_file_counts_as_cut_exactly_when_it_is(name, media_type, text):
    for limit in (text.index("\n"), len(text) - 1, len(text)):
        contents = read_document(office_file(name), limit)
        assert (contents.text, contents.is_cut) == (text[:limit], limit < len(text))


def test_word_styles_give_headings_and_numbers_and_a_first_page_has_its_own_header():
    document = docx.Document()
    document.sections[0].first_page_header.paragraphs[0].text = "Cover"
    document.add_heading("Steps", 2)
    for style in ("List Number", "List Bullet", "List Number"):
        document.add_paragraph("step", style)
    table = document.add_table(1, 2)
    table.cell(0, 0).text = "one\ntwo|three"
    table.cell(0, 1).add_table(1, 1).cell(0, 0).text = "inner"

    assert lines_of(document) == [
        *("[header: Cover]", "## Steps", "1. step", "- step", "2. step"),
        r"| one<br>two\|three | \| inner \| |",
    ]


def run(text, kind="w"):
    return f"<{kind}:r><{kind}:t>{text}</{kind}:t></{kind}:r>"


def form_field(data):
    mark = '<w:r><w:fldChar w:fldCharType="{}">{}</w:fldChar></w:r>'
    return mark.format("begin", f"<w:ffData>{data}</w:ffData>") + mark.format("end", "")


@pytest.mark.parametrize(
    ("xml", "text"),
    [
        (f"<w:sdt><w:sdtPr/><w:sdtContent>{run('filled in')}</w:sdtContent></w:sdt>", "filled in"),
        (f"<w:wrapperOfTheFuture>{run('kept')}</w:wrapperOfTheFuture>", "kept"),
        ("<w:r><w:rPr><w:vanish/></w:rPr><w:t>psst</w:t></w:r>", "[hidden: psst]"),
        ('<w:r><w:rPr><w:strike w:val="0"/></w:rPr><w:t>a</w:t><w:tab/><w:noBreakHyphen/></w:r>', "a\t-"),
        (
            f"""<w:fldSimple w:instr='HYPERLINK "https://a.example"'>{run("a")}</w:fldSimple>""",
            "a <https://a.example>",
        ),
        (form_field('<w:checkBox><w:default w:val="0"/><w:checked/></w:checkBox>'), "☒"),
        (
            form_field(
                '<w:ddList><w:result w:val="1"/>'
                '<w:listEntry w:val="no"/><w:listEntry w:val="yes"/></w:ddList>'
            ),
            "yes",
        ),
        (f"<m:f><m:num>{run('1', 'm')}</m:num><m:den>{run('2', 'm')}</m:den></m:f>", "(1)/(2)"),
        (
            f"<m:sSup><m:e><m:d><m:e>{run('a+b', 'm')}</m:e></m:d></m:e>"
            f"<m:sup>{run('2', 'm')}</m:sup></m:sSup>",
            "(a+b)^(2)",
        ),
        ("<w:r><w:object/></w:r>", "[embedded file that you cannot see]"),
    ],
)
def test_what_else_a_paragraph_may_hold(xml, text):
    document = docx.Document()
    document.element.body.insert(0, parse_xml(f"<w:p {nsdecls('w', 'm')}>{run('>')}{xml}</w:p>"))
    assert lines_of(document) == [f">{text}"]


def test_a_link_as_word_writes_it_keeps_its_address():
    document = docx.Document()
    link_id = document.part.relate_to(
        "https://a.example/", docx.opc.constants.RELATIONSHIP_TYPE.HYPERLINK, True
    )
    xml = f'<w:hyperlink {nsdecls("w", "r")} r:id="{link_id}" w:anchor="top">{run("home")}</w:hyperlink>'
    document.add_paragraph()._p.append(parse_xml(xml))
    assert lines_of(document) == ["home <https://a.example/#top>"]


@pytest.mark.parametrize(
    ("value", "number_format", "text"),
    [
        (0.1 + 0.2, "General", "0.3"),
        (123456789012345, "General", "123456789012345"),
        ("007", "@", "007"),
        (True, "General", "TRUE"),
        (0.07, "0%", "7%"),
        (2.675, "0.00", "2.68"),
        (1.5, "0.0#", "1.5"),
        (-1234.5, '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\)', "-$1,234.50"),
        (1234.5, "#,##0.00\\ [$€-407]", "1,234.50 €"),
        (12, '[Red]0" kg"', "12 kg"),
        (600001, "000\\-0000", "0600001"),
        (1_500_000, '0.0,,"M"', "1500000"),
        (1_500_000, '#,##0,"k"', "1500000"),
        (0.25, "# ?/?", "0.25"),
        (12345, "0.00E+00", "12345"),
        (date(2027, 2, 1), "mm/dd/yy", "2027-02-01"),
        (datetime.fromisoformat("2027-02-01T09:30"), "d/m/yy h:mm", "2027-02-01 09:30:00"),
        (time(9, 30), "h:mm", "09:30:00"),
        (timedelta(hours=30), "[h]:mm", "30:00:00"),
        ("=1+1", "General", "=1+1"),  # no program has calculated it yet
    ],
)
def test_a_cell_reads_as_it_is_shown(value, number_format, text):
    workbook = openpyxl.Workbook()
    workbook.active.cell(1, 1, value).number_format = number_format
    assert lines_of(workbook)[1:] == [f"A1: {text}"]


def test_chinese_dates_the_1904_calendar_charts_pictures_and_margins():
    output = io.BytesIO()
    with xlsxwriter.Workbook(output, {"date_1904": True}) as workbook:
        sheet, chart = workbook.add_worksheet(), workbook.add_chart({"type": "pie"})
        sheet.write_datetime("A1", date(2027, 1, 15), workbook.add_format({"num_format": 31}))
        sheet.write_column("B1", [3, 4])
        sheet.set_header("&CInternal")
        chart.add_series({"name": "Tents", "values": "=Sheet1!$B$1:$B$2"})
        sheet.insert_chart("D1", chart)
        sheet.insert_image("D20", "a.png", {"image_data": io.BytesIO(picture()), "description": "Logo"})

    assert sorted(read_document(output.getvalue(), 1000).text.splitlines()[1:]) == [
        *("A1: 2027-01-15 | 3", "A2:  | 4", "[chart: Tents: 3; 4]", "[header: Internal]"),
        "[picture that you cannot see: Logo]",
    ]


def test_a_style_that_openpyxl_refuses_does_not_cost_the_workbook():
    def with_empty_fill(xml):
        return xml.replace(b"</fills>", b"<fill/></fills>")

    content = with_member(office_file("orders.xlsx"), "xl/styles.xml", with_empty_fill)
    assert read_document(content, 10_000).text == ORDERS


def test_cells_far_apart_are_read_without_the_gaps():
    workbook = openpyxl.Workbook()
    workbook.active["A1"], workbook.active["XFD1"], workbook.active["XFD1048576"] = "first", "wide", "last"
    assert lines_of(workbook)[1:] == ["A1: first", "XFD1: wide", "XFD1048576: last"]


def test_slides_come_in_the_order_shown_with_their_charts():
    deck, data = pptx.Presentation(), CategoryChartData()
    data.categories = ["May", "June"]
    data.add_series("Tents", (40, 55))
    first, second = (deck.slides.add_slide(deck.slide_layouts[5]) for _ in range(2))
    first.shapes.title.text, second.shapes.title.text = "Sales", "Moved up"
    first.shapes.add_chart(XL_CHART_TYPE.PIE, 0, 0, 100, 100, data)
    first.notes_slide.notes_text_frame.text = "Smile."
    second.element.set("show", "0")
    order = deck.element.sldIdLst
    order.append(order[0])

    assert lines_of(deck) == [
        *("[slide 1, hidden]", "Moved up", "[slide 2]", "Sales"),
        *("[chart: Tents: May = 40; June = 55]", "[speaker notes: Smile.]"),
    ]


def test_a_file_that_takes_too_long_gives_its_beginning(monkeypatch):
    monkeypatch.setattr(documents, "READING_SECONDS", 0)
    contents = read_document(office_file("contract.docx"), 10_000)
    assert (contents.text, contents.is_cut) == ("[header: Acme confidential]", True)


def test_a_file_that_unpacks_to_too_much_is_not_unpacked(monkeypatch):
    monkeypatch.setattr(documents, "_MOST_UNPACKED_BYTES", 1_000_000)
    padded = with_member(
        office_file("contract.docx"), "word/document.xml", lambda xml: xml + b" " * 1_000_000
    )
    with pytest.raises(ValueError, match="unpacks to too much"):
        read_document(padded, 1000)


def test_a_document_cannot_make_us_read_a_file(tmp_path):
    (secret := tmp_path / "secret").write_text("the key")
    declaration = f'<!DOCTYPE d [<!ENTITY e SYSTEM "{secret.as_uri()}">]><w:document'.encode()

    def with_entity(xml):
        return xml.replace(b"<w:document", declaration, 1).replace(b"Delivery", b"Delivery&e;")

    content = with_member(office_file("contract.docx"), "word/document.xml", with_entity)
    assert read_document(content, 10_000).text == CONTRACT


@pytest.mark.parametrize(
    ("member", "change", "problem"),
    [
        ("word/document.xml", lambda xml: xml[:500], AttachmentProblem.UNREADABLE),
        (
            "[Content_Types].xml",
            lambda xml: xml.replace(b"wordprocessingml", b"other"),
            AttachmentProblem.UNSUPPORTED,
        ),
    ],
    ids=["damaged", "another kind of package"],
)
def test_what_cannot_be_read_is_refused(member, change, problem):
    with pytest.raises(Unusable) as caught:
        read_file(with_member(office_file("contract.docx"), member, change), 1000)
    assert caught.value.problem == problem


def test_the_sender_is_told_that_a_documents_pictures_were_not_read(send):
    document = docx.Document()
    document.add_paragraph("See the chart.")
    document.add_picture(io.BytesIO(picture()))

    notice, answer = send("file", saved(document), name="plan.docx")

    assert notice == "“plan.docx”: I read that file's text, but not the pictures or other files inside it."
    assert "See the chart." in answer
