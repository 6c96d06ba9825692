from mdat.files.records import split_records as split_records
from mdat.files.sources import *

ENCODINGS = """utf-8 utf-8-sig utf-16 utf-32 cp1252 cp1250 cp1251 cp1253 cp1254 cp1255 cp1256 cp874
cp932 gb18030 cp949 big5 mac-roman""".split()
NOT_TEXT = {
    b"PK\x03\x04": "a spreadsheet or a zip archive: save the sheet as CSV",
    b"\xd0\xcf\x11\xe0": "a spreadsheet: save the sheet as CSV",
    b"\x1f\x8b": "compressed: unpack it",
    b"PAR1\x15": "a Parquet file: export it as CSV or JSON Lines",
}
