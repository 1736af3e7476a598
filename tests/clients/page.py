"""Uses the page at URL in CHROMIUM, on a phone's screen and by keyboard alone, and then kills it."""

import os
import signal
import sys

from playwright.sync_api import expect, sync_playwright

url, chromium, process, documents = sys.argv[1:]
SOURCE = "🏨 Dogs cost $15 a night. Cats cost $10 a night.\n\n<b>Welcome</b> " + "x" * 200
CATS = "Cats cost $90 <img src=y onerror=alert(1)> a night."
DROP = """() => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File(["Parking is free."], "<b>notes.txt"));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""
expect.set_options(timeout=60_000)


def tab_to(target, key="Tab"):
    expect(target).to_be_visible()
    for _ in range(40):
        if target.evaluate("own => own === document.activeElement"):
            return
        page.keyboard.press(key)
    raise AssertionError(f"the keyboard does not reach {target}")


def enter(label, text):
    tab_to(page.get_by_label(label))
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.insert_text(text)


def press(name):
    tab_to(page.get_by_role("button", name=name, exact=True))
    page.keyboard.press("Enter")


def send(text):
    enter("Your message", text)
    page.keyboard.press("Enter")
    return page.locator("#turns article").last


def switch(mode, key):
    tab_to(page.locator("#modes :checked"), "Shift+Tab")
    page.keyboard.press(key)
    expect(page.locator(mode)).to_be_visible()


def chat_without_sources():
    reply = send("<i>Prices?</i>")
    expect(reply).to_contain_text("Agreement is not truth")
    expect(reply.locator("li strong")).to_have_text("$15")
    expect(reply.locator(".why").first).to_be_hidden()
    tab_to(reply.get_by_role("checkbox").first, "Shift+Tab")
    page.keyboard.press("Space")
    expect(reply.locator(".why").first).to_be_visible()


def stop_a_reply():
    reply = send("Slowly")
    expect(reply).to_have_text("Once upon")
    page.evaluate("scrollTo(0, 0)")
    expect(page.get_by_role("button", name="Stop")).to_be_in_viewport()
    press("Stop")
    expect(reply).to_contain_text("Stopped, and not judged")


def chat_with_sources():
    tab_to(page.locator("#sources summary"), "Shift+Tab")
    page.keyboard.press("Enter")
    enter("Or paste a text", SOURCE)
    page.locator("#chosen").set_input_files(
        [f"{documents}/{name}.pdf" for name in ("returns", "scan")]
    )
    expect(page.get_by_role("status")).to_contain_text("scan.pdf has no text")
    page.evaluate(DROP)
    expect(page.locator("#count")).to_have_text("returns.pdf, <b>notes.txt, the pasted text")
    reply = send("Are you sure?")
    expect(reply).to_contain_text("Judged against its sources")
    expect(reply.get_by_role("checkbox", name=f"Doubtful: {CATS}")).to_be_checked()
    expect(reply.locator("li .why:visible .quote")).to_have_text(
        "the pasted text Cats cost $10 a night."
    )
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def reload():
    enter("Your message", "A draft")
    before = page.locator("#turns").text_content()
    page.reload()
    expect(page.get_by_label("Your message")).to_have_value("A draft")
    assert page.locator("#turns").text_content() == before
    press("New chat")
    expect(page.locator("#turns")).to_be_empty()
    expect(page.locator("#chat")).to_contain_text("Replies must rest on returns.pdf")


def check_twice():
    switch("#check", "ArrowRight")
    held = []
    page.route("**/v1/check", lambda route: held.append(route), times=1)
    enter("The reply", "Dogs cost $15 a night.")
    press("Check")
    enter("The reply", "The warranty on a kettle lasts five years.")
    press("Check")
    expect(page.locator("#checked .why:visible cite")).to_have_text("returns.pdf, page 3")
    assert held
    enter("The reply", "It lasts two years.")
    expect(page.locator("#checked")).to_be_empty()
    switch("#chat", "ArrowLeft")


def lose_the_server():
    expect(send("Slowly")).to_have_text("Once upon")
    os.kill(int(process), signal.SIGKILL)
    expect(page.get_by_role("status")).to_contain_text("The server cannot be reached")
    expect(page.get_by_label("Your message")).to_have_value("Slowly")


with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=chromium)
    page = browser.new_page(viewport={"width": 360, "height": 640})
    requests, faults = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog.message))
    page.goto(url)
    enter("This server needs a key", "test-key")
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_contain_text("The model is big")
    steps = [
        chat_without_sources,
        stop_a_reply,
        chat_with_sources,
        reload,
        check_twice,
        lose_the_server,
    ]
    for step in steps:
        step()
        assert page.locator("img, b, i").count() == 0 and not faults, faults
    assert all(own.startswith(url) for own in requests), requests
print("all hold")
