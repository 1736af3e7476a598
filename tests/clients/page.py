"""Uses the page at URL in CHROMIUM, on a phone's screen and by keyboard alone."""

import sys

from playwright.sync_api import expect, sync_playwright

url, chromium = sys.argv[1:]
SOURCE = "🏨 Dogs cost $15 a night. Cats cost $10 a night.\n\n<b>Welcome</b> " + "x" * 200
CATS = "Cats cost $90 <img src=y onerror=alert(1)> a night."
expect.set_options(timeout=60_000)


def tab_to(page, target, key="Tab"):
    expect(target).to_be_visible()
    for _ in range(20):
        if target.evaluate("own => own === document.activeElement"):
            return
        page.keyboard.press(key)
    raise AssertionError(f"the keyboard does not reach {target}")


def enter(page, label, text):
    tab_to(page, page.get_by_label(label))
    page.keyboard.insert_text(text)


def open_doubtful(page, article):
    doubtful = article.get_by_role("button", name="Doubtful:")
    expect(doubtful).to_have_text([CATS])
    tab_to(page, doubtful)
    page.keyboard.press("Enter")
    expect(article.locator(".finding")).to_contain_text("contradicted")
    expect(article.locator("mark")).to_have_text("Cats cost $10 a night.")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.keyboard.press("Escape")
    expect(article.locator(".evidence")).to_be_hidden()


with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=chromium)
    page = browser.new_page(viewport={"width": 360, "height": 640})
    requests, faults = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog.message))
    page.goto(url)
    enter(page, "This server needs a key", "test-key")
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_contain_text("The model is")

    enter(page, "Your message", "<i>Prices?</i>")
    page.keyboard.press("Enter")
    first = page.locator("#turns article").first
    expect(first.locator(".text")).to_have_text(f"🐕 Dogs cost $15 a night. {CATS}")
    tab_to(page, first.get_by_role("button").first, "Shift+Tab")
    page.keyboard.press("Space")
    expect(first.locator("blockquote").last).to_contain_text(CATS)

    tab_to(page, page.locator("summary"))
    page.keyboard.press("Enter")
    enter(page, "Documents that the model reads", SOURCE)
    enter(page, "Your message", "Are you sure?")
    page.keyboard.press("Enter")
    open_doubtful(page, page.locator("#turns article").nth(1))

    tab_to(page, page.get_by_role("radio", name="Chat"), "Shift+Tab")
    page.keyboard.press("ArrowRight")
    enter(page, "The reply", f"🐕 Dogs cost $15 a night. {CATS}")
    tab_to(page, page.get_by_role("button", name="Check", exact=True))
    page.keyboard.press("Enter")
    expect(page.locator("#checked")).to_contain_text("nothing to check the reply against")
    enter(page, "Its sources", SOURCE)
    tab_to(page, page.get_by_role("button", name="Check", exact=True))
    page.keyboard.press("Enter")
    open_doubtful(page, page.locator("#checked article"))

    assert page.locator("img, b, i").count() == 0 and not faults, faults
    assert all(own.startswith(url) for own in requests), requests
print("all hold")
