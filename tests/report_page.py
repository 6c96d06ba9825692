from html.parser import HTMLParser


class Page(HTMLParser):
    """A report as a browser reads it: its tags, its text, and each section's table rows."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text, self.rows, self._cells = set(), set(), "", {}, None
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, name, attributes):
        self.tags.add(name)
        self.attributes.update(key for key, _ in attributes)
        if name == "section":
            self._section = self.rows[dict(attributes)["id"]] = []
        elif name == "tr":
            self._section.append(cells := [])
            self._cells = cells
        elif name in ("td", "th"):
            self._cells.append("")

    def handle_endtag(self, name):
        self._cells = None if name == "tr" else self._cells

    def handle_data(self, data):
        self.text += data
        if self._cells:
            self._cells[-1] = f"{self._cells[-1]} {data.strip()}".strip()
