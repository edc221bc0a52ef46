"""The text of an HTML page as a browser shows it, less what is struck out."""

from inscriptis.html_engine import Inscriptis
from lxml import etree

from inkover_staging.documents import formats
from inkover_staging.models import Document


def text_of(html: str) -> str:
    parser = etree.HTMLParser(encoding="utf-8", huge_tree=True)  # A page may hold large pictures.
    try:
        root = etree.fromstring(html.encode(), parser)
        if parser.error_log.filter_from_fatals():  # It gave up, and the tree lacks the rest of the page.
            raise formats.broken("HTML")
        if root is None:
            return ""
        for unseen in root.xpath("//del | //s | //strike | //template | //*[@hidden]"):
            unseen.clear(keep_tail=True)
        for raised in root.xpath("//sup/descendant-or-self::*"):
            raised.text = raised.text and raised.text.translate(formats.RAISED)
        return Inscriptis(root).get_text()
    except RecursionError:
        raise formats.Unreadable(Document.State.BROKEN, "Its tags are nested too deeply.") from None
    except (etree.LxmlError, ValueError):
        raise formats.broken("HTML") from None
