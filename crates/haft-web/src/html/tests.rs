use super::*;

fn convert(html: &str, extent: Extent) -> Result<ConvertedPage> {
    to_markdown(html, &Url::parse("http://localhost/docs/page.html").unwrap(), extent, &Cancel::default())
}

#[track_caller]
fn check(cases: &[(&str, &str)]) {
    for (html, markdown) in cases {
        assert_eq!(convert(html, Extent::Main).unwrap().markdown, *markdown, "{html}");
    }
}

#[test]
fn white_space_collapses_and_stays_outside_of_marks() {
    check(&[
        ("<p>  a\r\n  b<b> c </b>d<i></i> <em>e<i>f</i></em></p><p>&nbsp;</p>g", "a b **c** d *ef*\n\ng"),
        ("a<br>b<br> <br>c<hr>d", "a\nb\n\nc\n\n---\n\nd"),
        ("snake_case&nbsp;&amp; hy&shy;phen &lt;T&gt; &copy &#x1F600; &#150;", "snake_case & hyphen <T> © 😀 –"),
        ("2<sup>8</sup> H<sub>2</sub>O <ruby>漢<rp>(<rt>kan<rp>)</ruby>", "2<sup>8</sup> H<sub>2</sub>O 漢(kan)"),
        ("<p># no heading<p>```<p>#tag", "\\# no heading\n\n\\```\n\n#tag"),
        ("<math><mi>x</mi><annotation>x^2</annotation></math>", "$x^2$"),
    ]);
}

#[test]
fn links_and_images_are_absolute() {
    check(&[
        ("<a href='../a b(1).html#x'>A</a>", "[A](http://localhost/a%20b%281%29.html#x)"),
        ("<base href=/v2/><A HREF=b>B</A>", "[B](http://localhost/v2/b)"),
        (
            "<base href='/p?q#r'><a href=#s.1>S</a><a href='#é é'>T</a>",
            "[S](http://localhost/p?q#s.1)[T](http://localhost/p?q#%C3%A9%20%C3%A9)",
        ),
        ("<a href='javascript:go()'>go</a><a href=x></a>", "go"),
        ("<a href=/c><h2>T</h2><p>U</p></a>", "## [T](http://localhost/c)\n\n[U](http://localhost/c)"),
        ("<h2><a href=#t>T</a><a href=#t>¶</a></h2>", "## T"),
        ("<img alt=A src='data:,' data-src=a.png><img alt='' src=b.png>", "![A](http://localhost/docs/a.png)"),
        ("<img alt=Chart src='data:image/png;base64,AAAA'>", "Chart"),
    ]);
}

#[test]
fn lists_and_quotes_nest() {
    check(&[
        (
            "x<ul><li><p>a<li>b<ol start=9><li>c<li>d<br>e</ol><li></ul>y",
            "x\n\n- a\n- b\n  9. c\n  10. d\n      e\n\ny",
        ),
        ("<ul><li>a</li><ul><li>b</ul><li>c</ul>", "- a\n  - b\n- c"),
        ("a<blockquote><p>b<p>c<blockquote>d</blockquote></blockquote>e", "a\n\n> b\n>\n> c\n>\n> > d\n\ne"),
        ("<ul><li><input type=checkbox checked>done</ul>", "- [x] done"),
        ("<ol><li>run<pre>a\n  b</pre></ol>", "1. run\n\n   ```\n   a\n     b\n   ```"),
    ]);
}

#[test]
fn code_keeps_its_text_under_every_highlighter() {
    check(&[
        ("<pre><code class=language-rs>a &lt; b\n\n\tc\n</code></pre>", "```rs\na < b\n\n\tc\n```"),
        ("<div class=highlight-c><div><pre><span class=linenos>1</span>x</pre></div></div>", "```c\nx\n```"),
        ("<pre data-lang=js><div>a</div><div>&nbsp;b</div><button>Copy</button></pre>", "```js\na\n b\n```"),
        ("<pre><span>a<br></span><span>b<br></span></pre>", "```\na\nb\n```"),
        ("<table><tr><td class=gutter><pre>1</pre><td><pre>x</pre></table>", "```\nx\n```"),
        ("<b><pre>```\nx</pre></b>", "````\n```\nx\n````"),
        ("a<code> `b` </code>c <code>d  e</code>", "a `` `b` `` c `d  e`"),
        ("<dl><dt class=sig>f(<em>*args</em>)<dd>Does.</dl>", "`f(*args)`\n\nDoes."),
    ]);
}

#[test]
fn lines_of_code_that_are_elements_keep_their_breaks_and_blanks() {
    let block = "<span style='color:red; display: block'>";
    for lines in [
        "<div>a</div><div></div><div>b</div>",
        "<div>a</div><div><br></div>b",
        "<div>a</div>\n<div><span></span></div>\n<div>b</div>\n",
        "<div><div></div><div>a</div></div><div><div></div><div></div></div><div><div></div><div>b</div></div>",
        "<table><tr><td><td>a<tr><td><td><tr><td><td>b</table>",
        &format!("{block}a</span>{block}</span>{block}b</span>"),
        &format!("{block}a\n</span>{block}\n</span>{block}b\n</span>"),
        "<code><span class=line>a</span>\n<span class=line></span>\n<span class=line>b</span></code>",
        "<span class=line>a</span><span class=line></span><span class=line>b</span><svg><text>Copy</text></svg>",
    ] {
        check(&[(&format!("<pre>{lines}</pre>"), "```\na\n\nb\n```")]);
    }
    check(&[("<pre><span class='token prefix'>+</span><span class='token line'>a</span></pre>", "```\n+a\n```")]);
}

#[test]
fn items_have_the_numbers_that_a_browser_shows() {
    check(&[
        ("<ol><li>a<li value=7>b<li>c</ol>", "1. a\n7. b\n8. c"),
        ("<ol reversed><li>a<li>b<li>c</ol>", "3. a\n2. b\n1. c"),
        ("<ol reversed start=0><li>a<li value=x>b<li value=5>c<li>d</ol>", "0. a\n-1. b\n5. c\n4. d"),
    ]);
}

#[test]
fn drawings_give_their_words() {
    check(&[
        ("Works:<svg><title>Yes</title><desc>Created with Sketch.</desc><path/></svg>", "Works: Yes"),
        ("<a href=/g><svg aria-label=Source><path/></svg></a>", "[Source](http://localhost/g)"),
        ("<svg><g><title>A</title><text>A</text></g><g><title>A->B</title></g></svg>", "A\nA->B"),
        ("<svg><text><tspan>Lo</tspan><tspan>ad</tspan><tspan dy=1em>time</tspan></text></svg>", "Load time"),
        ("<svg><switch><foreignObject><b>Queue</b></foreignObject><text>Que…</text></switch></svg>", "**Queue**"),
        (
            "Some words a<svg><symbol><title>Sprite</title></symbol><style>b{}</style><text hidden>c</text></svg>b",
            "Some words ab",
        ),
        ("<h2><a href=#t><svg><title>Link</title></svg></a>T<svg aria-hidden=true><title>x</title></svg></h2>", "## T"),
    ]);
    assert_eq!(convert("<svg><title>Icon</title></svg>", Extent::Main).unwrap().title, None);
}

#[test]
fn formulas_in_scripts_are_shown() {
    check(&[
        ("If <script type=math/tex>a<b</script>, then", "If $a<b$, then"),
        ("So<script type='math/tex; mode=display'>% <![CDATA[\nx^2 %]]></script>holds", "So\n\n$$x^2$$\n\nholds"),
    ]);
}

#[test]
fn a_page_that_only_leads_to_others_names_them() {
    let moved = "Redirects to <http://localhost/new?a=1>";
    check(&[
        ("<meta http-equiv=Refresh content='0; URL=/new?a=1'>", moved),
        ("<meta http-equiv=refresh content=\"0.5,url = '/new?a=1'\">", moved),
        ("<noscript><meta http-equiv=refresh content='3;/new?a=1'></noscript>Moved", &format!("{moved}\n\nMoved")),
        ("<meta http-equiv=refresh content=30>Live", "Live"),
        (
            "<frameset><frame name=Menu src=a.html><frameset><frame src=/b></frameset></frameset>",
            "[Frame: Menu](http://localhost/docs/a.html)\n[Frame](http://localhost/b)",
        ),
        ("<iframe title=Demo src=/d>No frames</iframe>", "[Frame: Demo](http://localhost/d)"),
        ("Text<iframe src=/advert></iframe>", "Text"),
    ]);
}

#[test]
fn tables_keep_each_cell_in_its_column() {
    check(&[
        (
            "<table><caption>C<tr><th>a<th>b<tr><td>x|y<td><p>1<p><code>2</code></table>",
            "C\n\n| a | b |\n| --- | --- |\n| x\\|y | 1<br>`2` |",
        ),
        (
            "<table><tr><th colspan=2>a<tr><td rowspan=2>b<td>c<td rowspan=2>d<tr><td>e</table>",
            "| a |  |  |\n| --- | --- | --- |\n| b | c | d |\n| b | e | d |",
        ),
        (
            "<table><thead><tr><th rowspan=2>a<th>b<tbody><tr><td rowspan=0>c<td>d<tr><td>e<tbody><tr><td>f<td>g</table>",
            "| a | b |\n| --- | --- |\n| c | d |\n| c | e |\n| f | g |",
        ),
        (
            "<table><tr><th rowspan='2;'>a<th rowspan=2>b<tr></tr><tr><td colspan=2px>c<tr><td>d<td>e</table>",
            "| a | b |\n| --- | --- |\n| c |  |\n| d | e |",
        ),
        ("<table><tr><td>k<td>v</table>", "|  |  |\n| --- | --- |\n| k | v |"),
        ("<table><tr><td><h2>Layout</h2><td>text</table>", "## Layout\n\ntext"),
    ]);
}

#[test]
fn tag_soup_is_read_as_a_browser_reads_it() {
    check(&[
        (
            "<span>a<span>b</span><i>c</span>d</i> <span>&nbsp;</span> <span hidden>e<span>f</span>g</span>h, and more",
            "ab*c**d* h, and more",
        ),
        ("<span hidden><span>a<br>b</span>c</span>shown after them</span>", "shown after them"),
        ("<b>a<p>b</b>c", "**a**\n\n**b**c"),
        ("<table>stray<tr><td>cell", "stray\n\ncell"),
        ("<script>if (a<b) x('</p>')</script><!-- <p>no --><style>p{}</style>a < b", "a < b"),
        ("<?xml version='1.0'?><title/><script src='a.js'/><p>XHTML</p>", "XHTML"),
        ("<svg><style/></svg>a\0b<noscript><p>c</p></noscript>", "ab\n\nc"),
    ]);
}

#[test]
fn the_main_content_is_found_with_or_without_landmarks() {
    let text = "The words that the reader came for, at some length.";
    let menu = "<a href=/>Home</a>";
    for html in [
        format!("<header>Site</header><main><nav>{menu}</nav><p>{text}</main><p>Imprint"),
        format!("<div>{menu}</div><article>{text}</article><div>Imprint</div>"),
        format!("<div>{menu}</div><div id=content>{text}</div>"),
        format!("<ul class=top-nav><li>{menu}</ul><div class=has-sidebar>{text}</div><footer>Imprint</footer>"),
        format!("<main></main><div class=cookie-note>Cookies</div><p>{text}<p hidden>Secret words here"),
        format!("<nav><p>{text}"),
        format!("<body style='display: none'>{text}"),
    ] {
        check(&[(&html, text)]);
    }
    check(&[
        ("<main>The text<aside>Note</aside><div role=tabpanel hidden>Tab</div></main>", "The text\n\nNote\n\nTab"),
        ("<nav><a href=/>Only</a></nav>", "[Only](http://localhost/)"),
    ]);
    let whole = convert("<title> A\n page </title><nav>Menu</nav><main>Text</main>", Extent::Whole).unwrap();
    assert_eq!((whole.title.as_deref(), &*whole.markdown), (Some("A page"), "Menu\n\nText"));
}

#[test]
fn content_that_only_looks_like_its_surroundings_stays() {
    let long = "A question that takes up most of the page, by far.";
    check(&[
        ("<div class='row gutter'><p>Words</div><span class=gutter>1</span>", "Words"),
        ("<p>Click <button>Save</button> to finish</p><button>Copy</button>", "Click Save to finish"),
        (
            "<main><article><header><h2><a href=/1>Post</a></h2></header>Text</article></main>",
            "## [Post](http://localhost/1)\n\nText",
        ),
        (
            &format!("<p>{long}<div id=file-share-setup><h2>Setup</h2>Steps</div>"),
            &format!("{long}\n\n## Setup\n\nSteps"),
        ),
        (&format!("<article>{long}</article><article>Yes.</article>"), &format!("{long}\n\nYes.")),
        ("<math><mfrac><mn>1</mn><mrow><msup><mi>x</mi><mn>2</mn></msup></mrow></mfrac></math>", "1/(x^2)"),
        ("<math><msqrt><mn>2</mn></msqrt><mroot><mn>8</mn><mn>3</mn></mroot></math>", "√(2)root(8, 3)"),
        ("<math><msubsup><mi>x</mi><mn>1</mn><mn>2</mn></msubsup></math>", "x_1^2"),
        (
            "<math><mtable><mtr><mtd>1</mtd><mtd>2</mtd></mtr><mtr><mtd>3</mtd><mtd>4</mtd></mtr></mtable></math>",
            "(1, 2; 3, 4)",
        ),
    ]);
}

#[test]
fn unclosed_wrappers_do_not_cost_the_structure_after_them() {
    check(&[(&format!("{}<h2>T</h2><pre>a\n b</pre>", "<div><font>".repeat(1_000)), "## T\n\n```\na\n b\n```")]);
}

#[test]
fn markup_that_multiplies_is_refused() {
    let reopened: String = (0..50).map(|index| format!("<b id={index}>")).collect();
    for html in [
        format!("<p>{reopened}{}", "<p>x".repeat(10_000)),
        format!("<p><a href={}>{}", "a".repeat(4_000), "<p>x".repeat(10_000)),
        format!("<table><tr>{}", "<td colspan=1000>x".repeat(10_000)),
    ] {
        assert_eq!(convert(&html, Extent::Main).err().map(|error| error.code), Some(ErrorCode::TooLarge));
    }
}

#[test]
fn no_word_is_lost_in_random_tag_soup() {
    let names = "a b blockquote br code dd div dt em form h1 h2 li ol p pre span sup table td th tr ul caption";
    let names: Vec<_> = names.split(' ').collect();
    for seed in 0..500 {
        let mut random = fastrand::Rng::with_seed(seed);
        let tag =
            |index| format!("<{}{}> w{index}w ", ["", "", "/"][random.usize(..3)], names[random.usize(..names.len())]);
        let html: String = (0..60).map(tag).collect();
        let markdown = convert(&html, Extent::Whole).unwrap().markdown;
        let lost = (0..60).find(|index| !markdown.contains(&format!("w{index}w")));
        assert_eq!(lost, None, "{html}\n{markdown}");
    }
}
