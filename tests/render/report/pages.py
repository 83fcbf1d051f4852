"""Read a report as a browser would: as elements and text."""

from collections import defaultdict
from html.parser import HTMLParser

VOID = {"meta"}


class Page(HTMLParser):
    """``page[name]`` is the text within the elements that have this tag or id."""

    def __init__(self, html):
        super().__init__()
        self.elements, self.open, self.texts = [], [], defaultdict(list)
        self.feed(html)
        assert not self.open

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))
        if tag not in VOID:
            self.open.append((tag, dict(attributes).get("id")))

    def handle_endtag(self, tag):
        assert self.open.pop()[0] == tag

    def handle_data(self, data):
        for name in {name for element in self.open for name in element}:
            self.texts[name].append(data)

    def __getitem__(self, name):
        assert name in self.texts
        return " ".join(" ".join(self.texts[name]).split())

    @property
    def plots(self):
        return {attributes["id"] for tag, attributes in self.elements if tag == "figure"}

    @property
    def loss(self):
        """The summary's third card."""
        return self["cards"].split("What it loses or gains ")[1]
