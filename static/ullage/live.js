// Keeps the age of the data current and, when a new snapshot arrives, redraws a page that shows the latest.
// It waits while the reader is in the middle of something.
(() => {
  const INTERVAL = 15_000;
  const main = document.querySelector("main");
  let shown = document.querySelector("[data-age]")?.dataset.version;

  async function load(url) {
    const response = await fetch(url, { headers: { "HX-Request": "true" } });
    if (!response.ok) throw new Error(response.statusText);
    const template = document.createElement("template");
    template.innerHTML = await response.text();
    return template.content;
  }

  const isBusy = () =>
    main.querySelector(":focus, details[open], .loading") || !getSelection().isCollapsed;

  async function redraw() {
    const fresh = (await load(location.href)).querySelector("main");
    // The lazy parts are fetched first, so that nothing jumps.
    for (const part of fresh.querySelectorAll(".loading")) part.replaceWith(await load(part.getAttribute("hx-get")));
    if (isBusy()) return false;
    main.replaceChildren(...fresh.childNodes);
    document.dispatchEvent(new Event("ullage:refreshed"));
    return true;
  }

  async function check() {
    const age = document.querySelector("[data-age]");
    const began = performance.now();
    try {
      if (document.hidden) return;
      const latest = (await load(age.dataset.age)).querySelector("[data-age]");
      age.className = latest.className;
      age.hidden = latest.hidden;
      age.replaceChildren(...latest.childNodes);
      const isDue = "live" in main.dataset && latest.dataset.version !== shown;
      if (isDue && !isBusy() && (await redraw())) shown = latest.dataset.version;
    } catch {
      age.className = "age tone-warning";
      age.textContent = "Not updating";
    } finally {
      // A page that is costly to draw takes at most a twentieth of the server's time.
      setTimeout(check, Math.max(INTERVAL, 20 * (performance.now() - began)));
    }
  }

  if (shown) setTimeout(check, INTERVAL);
})();
