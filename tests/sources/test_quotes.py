import pytest
from django.db import models

from inkover_staging.columns import Column
from inkover_staging.documents import formats, quotes
from inkover_staging.documents.support import supports
from tests.sources import files

pytestmark = pytest.mark.sources

PRINTED = "The “ﬁnal” fee of the third-\nparty sup-\nplier is EUR 12,500.50, un-\npaid since 2024 – see\nrows 1 2."
[PAGE] = (page.text for page in formats.pages_of("pdf", files.pdf([PRINTED], font="Vera")))


@pytest.mark.parametrize(
    "quote",
    ['the "final" fee', "third-party supplier is", "third party sup- plier", '"EUR 12,500.50."', "2024 - see rows 1 2"],
)
def test_a_quote_is_found_as_a_pdf_really_gives_it(quote):
    assert quotes.locate(quote, PAGE)


@pytest.mark.parametrize("quote", ["EUR 12,500", "500.50", "EUR 1,2500.50", "rows 12", "paid since", "fee is", "", "."])
def test_other_words_and_parts_of_words_are_not_found(quote):
    assert quotes.locate(quote, PAGE) is None


@pytest.mark.parametrize(
    ("page", "value", "expected"),
    [
        ("[a fee of $12,500.00.]", "12500", True),
        ("[12.500,50 €]", "12500.5", True),
        ("[CHF 1'200 or EUR 3 400]", "3400", True),
        ("[un montant de 12\xa0450,00 €]", "12450", True),
        ("[blue 12 450.00]", "12450", False),
        ("[blue 12 450.00]", "450.00", False),
        ("[box of 12 450.00]", "12450", False),
        ("[37,50 € 12 450,00 €]", "12450", False),
        ("Total in EUR\n[12 450.00]", "12450", False),
        ("[version 1.500]", "1.500", True),
        ("[Bolts M8 12 450.00]", "12450", False),
        ("[bolts\t12\t450.00]", "12450", False),
        ("[bolts\t12\t450.00]", "450", True),
        ("[quantity 12\n450.00 in all]", "12450", False),
        ("[Prix : 12 450,00 €]", "12450", True),
        ("[1,5 Millionen Euro]", "1.5", False),
        ("[1,5 Millionen Euro]", "1500000", True),
        ("[2 mil millones]", "2000000000", True),
        ("[a balance of \u2013300]", "300", False),
        ("[1½ days]", "1", False),
        ("[on 13 May 2024¹]", "2024-05-13", True),
        ("[EUR 1.5 million]", "1500000", True),
        ("[EUR 1.5] million", "1.5", False),
        ("a balance of -[300 euros]", "300", False),
        ("[pages 10-300]", "300", True),
        ("[EUR 12,500]", "500", False),
        ("[The fee is due.] It is 900.", "900", False),
        ("[order K-79157]", "79157", False),
        ("[EUR 1.500]", "1500", False),
        ("[signed on 3 May 2024]", "2024", False),
        ("[this 3rd day of May, 2024]", "2024-05-03", True),
        ("[Sept. 3, 2024]", "2024-09-03", True),
        ("[am 3. März 2024]", "2024-03-03", True),
        ("[on 13.05.2024]", "2024-05-13", True),
        ("[on 05/13/2024]", "2024-05-13", True),
        ("[on 03/04/2024]", "2024-03-04", False),
        ("[on 13 May 2024]", "2024-05-03", False),
        ("[by ACME\nLtd.]", "Acme Ltd", True),
        ("[by Acmeco Ltd]", "Acme", False),
    ],
)
def test_a_quote_supports_only_a_value_that_it_holds(page, value, expected):
    span, column = (page.index("["), page.index("]") - 1), Column(models.TextField(), "text")
    assert supports(column, value, page.replace("[", "").replace("]", ""), span) is expected
