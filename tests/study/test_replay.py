import shutil
from xml.etree import ElementTree

import pytest
from firefox import firefox
from study_graphs import MARKUP, diamond, leaf, named, network, recurrence

import minigrad
from minigrad import nn, study
from minigrad.study import replay_page as page_module


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("there is no chromium on PATH")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="module")
def shared_tab(browser):
    """One for all the tests, since each new tab starts a process."""
    return browser.new_page(reduced_motion="reduce")


@pytest.fixture
def show(shared_tab, tmp_path):
    """Opens a replay. The page may raise no error, and load nothing but itself."""
    tab, errors, requests, files = shared_tab, [], set(), set()
    listeners = {
        "pageerror": lambda error: errors.append(error),
        "request": lambda request: requests.add(request.url.split("#")[0]),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)

    def show(loss, screen=(1280, 720), **options):
        files.add(url := study.replay(loss, tmp_path / f"{len(files)}.html", **options).as_uri())
        tab.set_viewport_size(dict(zip(["width", "height"], screen)))
        tab.goto(url)
        return tab

    yield show
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    tab.emulate_media(color_scheme="light")
    assert (errors, requests) == ([], files)


def gradients(tab):
    return tab.locator("#graph .gradient").all_text_contents()


def marked(tab, state):
    return tab.locator(f"#graph .box.{state} > title").all_text_contents()


def test_keys_play_the_pass_forward_and_back(show):
    tab = show(diamond()[0])
    states = [["", "", "", "1"], ["", "1", "1", "1"], ["", "13", "1", "1"], ["26", "13", "1", "1"]]
    for state in states:
        assert gradients(tab) == state
        tab.keyboard.press("ArrowRight")
    assert tab.inner_text("#counter") == "done"
    for state in reversed(states):
        tab.keyboard.press("ArrowLeft")
        assert gradients(tab) == state


def test_a_step_shows_its_rule_and_marks_the_graph(show):
    tab = show(diamond()[0])
    tab.click("#next")
    assert (marked(tab, "active"), marked(tab, "waiting")) == (["loss = k + h"], ["h = 2 * x"])
    tab.keyboard.press("Space")  # One step, although the button has the focus.
    assert tab.inner_text("#title") == "k = h ** 2"
    assert "lambda g" in tab.inner_text("#cards")
    assert "1 + 12 = 13" in tab.inner_text("#cards")
    assert tab.locator(".edge.active").all_text_contents() == ["12"]
    assert not tab.locator(".edge text", has_text="26").is_visible()


def test_buttons_slider_and_play(show):
    tab = show(diamond()[0])
    for button, counter in ("last", "done"), ("back", "step 3 of 3"), ("first", "start"):
        tab.click(f"#{button}")
        assert tab.inner_text("#counter") == counter
    tab.fill("#slider", "2")
    assert tab.inner_text("#counter") == "step 2 of 3"
    tab.evaluate("() => { setInterval = (tick) => (window.tick = tick, 1) }")
    tab.keyboard.press("p")
    assert tab.inner_text("#play") == "Pause"
    tab.evaluate("tick(), tick()")
    assert (tab.inner_text("#counter"), tab.inner_text("#play")) == ("done", "Play")


def test_names_stay_text(show):
    tab = show(leaf(1.0, MARKUP) * 2)
    tab.keyboard.press("ArrowRight")
    assert MARKUP in tab.inner_text("#cards")
    assert tab.locator("img").count() == 0
    assert tab.title() == "Backward pass from loss"


IN_VIEW = """() => {
    const holds = (a, b) =>
        a.left <= b.left && b.right <= a.right && a.top <= b.top && b.bottom <= a.bottom;
    const title = (box) => box.querySelector("title").textContent;
    const seen = [...$("view").querySelectorAll(".box")].filter((box) =>
        holds(rect(box.closest("div")), rect(box.querySelector(".body"))));
    const legible = (box) => [...box.querySelectorAll("text")].every((text) =>
        !text.textContent || 14 * text.getScreenCTM().a > 11.9
            && holds(rect(box.querySelector("rect")), rect(text)));
    const needed = [...$("graph").querySelectorAll(".box.active, .box.target")];
    return needed.map(title).filter((name) => !seen.some((x) => title(x) === name && legible(x)));
}"""


# Goes through a pass, and lists what is wrong at each step.
FAULTS = f"""pass.frames.slice(2).flatMap(() => {{
    actions.next();
    const faults = {{
        "too wide": document.body.scrollWidth > innerWidth,
        "text cut off": innerWidth >= 500 && textOverflow(),
    }};
    return [...({IN_VIEW})(), ...Object.keys(faults).filter((name) => faults[name])];
}})"""


@pytest.mark.parametrize("screen", [(390, 720), (1024, 768), (1920, 1080)], ids=str)
def test_each_step_is_in_view_and_legible(show, screen):
    for loss in network()[1], recurrence(2)[0], neuron():
        assert show(loss, screen=screen).evaluate(FAULTS) == []


def matrices():
    """A 2-4-2 network, each of whose values is small enough to be shown in full."""
    minigrad.manual_seed(0)
    model = nn.Sequential(nn.Linear(2, 4), nn.Tanh(), nn.Linear(4, 2))
    return model, nn.CrossEntropyLoss()(model(minigrad.randn(4, 2)), minigrad.tensor([0, 1, 1, 0]))


def test_a_step_full_of_matrices_is_whole_or_else_begins_at_its_top(show):
    _model, loss = matrices()
    assert show(loss, screen=(1024, 768)).evaluate(FAULTS) == []
    tab = show(loss, screen=(390, 720))
    tab.keyboard.press("ArrowRight")
    assert tab.evaluate(IN_VIEW) == []  # The box of the loss is no wider than a phone.
    tab.set_viewport_size({"width": 390, "height": 560})  # So low that the two layers must scroll.
    assert tab.evaluate("go(2), words.scrollTop = 999, words.scrollTop") > 0
    assert tab.evaluate("go(4), [textOverflow() > 0, words.scrollTop]") == [True, 0]


def far_from_latin():
    names = "எடைகளின்கூட்டுத்தொகை", "﷽", "⟺" * 20, "重み"
    return named(sum(leaf(1.0, name) * 2 for name in names), "இழப்பு")


SPILLED = """[...document.querySelectorAll("#graph .box > text")].filter((text) => {
    const inner = text.getBBox(), outer = text.parentNode.querySelector("rect").getBBox();
    return inner.x < 0 || inner.x + inner.width > outer.width;
}).map((text) => text.textContent)"""


def test_a_name_in_any_script_stays_inside_its_box(show):
    assert show(far_from_latin()).evaluate(SPILLED) == []


def test_it_plays_in_firefox(tmp_path):
    _model, loss = matrices()
    with firefox() as tab:
        tab.goto(study.replay(loss, tmp_path / "matrices.html").as_uri(), (1024, 768))
        assert tab.evaluate(FAULTS) == []
        assert tab.errors() == []
        tab.goto(study.replay(far_from_latin(), tmp_path / "names.html").as_uri(), (1024, 768))
        assert tab.evaluate(SPILLED) == []
        tab.click("#next")
        tab.press("ARROW_RIGHT")
        assert (tab.text("#counter"), tab.text("#title")) == ("step 2 of 8", "v7 = 重み * 2")
        tab.press("END")
        assert tab.text("#cards").split()[1::2] == ["2"] * 4
        assert tab.errors() == []


def neuron():
    w, b = leaf(-0.5, "w"), leaf(1.5, "b")
    h = named((w * 2 + b).tanh(), "h")
    return named(h * (h + w), "loss")


def test_the_theme_follows_the_system_until_it_is_chosen(show):
    tab = show(neuron())

    def is_dark():
        fills = tab.evaluate("""[".paper", ".ink"].map((part) =>
            Number(getComputedStyle($("graph").querySelector(part)).fill.match(/\\d+/)))""")
        return fills[0] < fills[1]

    assert not is_dark()
    tab.emulate_media(color_scheme="dark")
    assert is_dark()
    tab.click("text=Light")
    assert not is_dark()


def test_space_presses_the_focused_button_and_a_reload_keeps_the_place(show):
    tab = show(neuron())
    tab.keyboard.press("Space")
    tab.select_option("#follow", "w")
    tab.keyboard.press("]")
    tab.focus("#back")
    tab.keyboard.press("Space")
    tab.reload()
    assert (tab.inner_text("#counter"), tab.input_value("#follow")) == ("step 4 of 5", "w")


def test_right_to_left_names_keep_their_places(show):
    tab = show(named(leaf(6.0, "אב") / leaf(2.0, "گد"), "ש"))
    tab.keyboard.press("ArrowRight")
    places = tab.evaluate("""() => {
        const text = document.querySelector(".box.active text"), heading = $("title").firstChild;
        const inHeading = (i) => rect(letter(i)).left;
        function letter(i) {
            const range = new Range();
            range.setStart(heading, i), range.setEnd(heading, i + 1);
            return range;
        }
        const indices = [..."ש=א/گ"].map((letter) => heading.data.indexOf(letter));
        return [indices.map((i) => text.getExtentOfChar(i).x), indices.map(inHeading)];
    }""")
    assert places == [sorted(row) for row in places]


def test_a_weight_is_followed_through_a_loop(show):
    tab = show(recurrence(10)[0])
    tab.select_option("#follow", "w")
    for number in 1, 2, 3:
        assert tab.inner_text("#position") == f"gradient {number} of 10"
        assert f"to w, for its use {11 - number} of 10" in tab.inner_text(".card.followed")
        assert f"use {11 - number} of w" in tab.text_content("#graph .box.active")
        tab.click("#later")
    tab.locator("#bars div").last.click()
    assert "(complete)" in tab.inner_text(".card.followed")
    assert tab.is_disabled("#later")


def test_summary_boxes_and_ranges_show_the_moment(show):
    loss = recurrence(6)[0]
    tab = show(loss, limit=10)
    assert {text for text in gradients(tab) if text} == {"1"}
    tab.keyboard.press("ArrowRight")
    tanh = tab.locator("#graph .box", has_text="tanh, 6 times").locator(".gradient")
    assert tanh.all_text_contents() == ["all 1", "", "all 1"]
    tab.keyboard.press("End")
    drawing = ElementTree.fromstring(study.draw(loss, limit=10).svg())
    final = drawing.iterfind(".//*[@class='gradient']")
    assert gradients(tab) == ["".join(row.itertext()) for row in final]
    model = nn.Sequential(*[nn.Linear(2, 2) for _ in range(3)])
    tab = show(model(minigrad.ones(1, 2)).sum(), depth=0)
    assert {text for text in gradients(tab) if text} == {"1"}


def test_a_function_plays_as_one_step_and_a_hook_is_told(show):
    logits, labels = leaf([[1.0, 2.0]]), minigrad.tensor([1])
    logits.register_hook(lambda g: g * 0)
    tab = show(named(nn.functional.cross_entropy(logits, labels), "loss"))
    tab.keyboard.press("ArrowRight")
    assert tab.inner_text("#title").startswith("loss = cross_entropy(")
    assert "[0.269 -0.269] (complete)" in tab.text_content("#cards")
    tab.keyboard.press("ArrowRight")
    assert tab.inner_text("#remarks") == "a hook changed g from [0.269 -0.269] to [0 0]"


def test_forward_mode_plays_on_the_same_graph(show):
    tab = show(diamond()[0])
    tab.select_option("#pass", "Forward from x")
    for state in (
        ["1", "", "", ""],
        ["1", "2", "", ""],
        ["1", "2", "24", ""],
        ["1", "2", "24", "26"],
    ):
        assert gradients(tab) == state
        last_words = tab.inner_text("#subtitle")
        tab.keyboard.press("ArrowRight")
    assert last_words == "tangent = 24 + 2 = 26"
    assert "grad" not in tab.text_content("#graph")
    x = leaf([1.0, 2.0], "x")
    tab = show(x * x, tangents={x: [1, 0]})
    tab.keyboard.press("End")
    assert gradients(tab) == ["[1 0]", "[2 0]"]


def test_a_tangent_that_was_given_is_not_shown_as_a_sum(show):
    x = leaf(2.0, "x")
    square = named(x * x, "square")
    tab = show(square * 3, tangents={x: 1, square: 1})
    tab.keyboard.press("ArrowRight")
    assert tab.inner_text("#subtitle") == "tangent = 1, as given"
    assert tab.inner_text("#remarks") == "that replaces what its inputs give: 2 + 2 = 4"
    assert [step.given for step in study.forward_steps(square * 3, {x: 1, square: 1})] == [1, 0]


def test_two_replays_in_one_notebook_leave_each_other_and_the_notebook_alone(browser):
    first, second = (study.replay(x)._repr_html_() for x in (leaf(1.0, MARKUP) * 2, neuron()))
    tab = browser.new_page(reduced_motion="reduce")
    errors = []
    tab.on("pageerror", lambda error: errors.append(error))
    tab.set_content(f"<input id=next>{first}{second}")
    one, other = tab.frames[1:]
    assert tab.evaluate("[scrollY, document.querySelectorAll('img, svg, style').length]") == [0, 0]
    other.click("#next")
    tab.keyboard.press("ArrowRight")
    tab.press("#next", "End")
    assert [frame.inner_text("#counter") for frame in (one, other)] == ["start", "step 2 of 5"]
    assert other.inner_text("#zoom") == "Zoom"  # All of the graph fits.
    assert errors == []
    tab.close()


def test_a_summarised_graph_plays_every_step(show):
    tab = show(recurrence(10)[0], limit=10)
    tab.fill("#slider", "21")
    assert marked(tab, "active") == ["matmul, 10 times"]
    assert tab.inner_text("#counter") == "step 21 of 21"


def test_bad_input_writes_nothing(tmp_path, monkeypatch):
    loss = diamond()[0]
    with pytest.raises(ValueError, match=r"\.html"):
        study.replay(loss, tmp_path / "train.py")
    monkeypatch.setattr(page_module, "MAX_STEPS", 2)
    with pytest.raises(ValueError, match="2 steps at most"):
        study.replay(loss, tmp_path / "pass.html")
    assert not any(tmp_path.iterdir())
