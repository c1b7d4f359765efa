import pytest

from console.support.prose import as_html


@pytest.mark.parametrize(
    ("markdown", "html"),
    [
        ("送料は**「無料」**になります", "<p>送料は<strong>「無料」</strong>になります</p>"),
        (
            "**a *b* c** and `**d**`",
            "<p><strong>a <em>b</em> c</strong> and <code>**d**</code></p>",
        ),
        ("# Sizes", "<p><strong>Sizes</strong></p>"),
        ("<script>go()</script>", "<p>&lt;script&gt;go()&lt;/script&gt;</p>"),
        ("[a](javascript:go())", "<p>[a](javascript:go())</p>"),
        ("[a](/console/logout/)", "<p>[a](/console/logout/)</p>"),
        (
            "[a](https://shop.example)",
            '<p><a href="https://shop.example" target="_blank" rel="noopener noreferrer">a</a></p>',
        ),
    ],
)
def test_markdown_becomes_safe_html(markdown, html):
    assert as_html(markdown).strip() == html


def test_an_image_loads_nothing_and_a_table_has_no_inline_style():
    html = as_html("![pixel](https://shop.example/p.png)\n\n| a |\n|--:|\n| 1 |")
    assert "<td>1</td>" in html
    assert "<img" not in html
    assert "style" not in html
