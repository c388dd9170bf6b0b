// Follows the system's theme until the reader picks one.
(() => {
  const KEY = "ullage-theme";
  const system = matchMedia("(prefers-color-scheme: dark)");
  const root = document.documentElement;

  // Storage throws where the browser blocks it; the choice then lasts for this page only.
  function stored(theme) {
    try {
      if (theme) localStorage.setItem(KEY, theme);
      return localStorage.getItem(KEY);
    } catch {
      return theme;
    }
  }

  function apply(choice) {
    const theme = stored(choice) ?? (system.matches ? "dark" : "light");
    root.dataset.bsTheme = theme;
    document.querySelector("[data-theme-switch]")?.setAttribute("aria-pressed", theme === "dark");
    document.dispatchEvent(new Event("ullage:theme"));
  }

  apply();
  system.addEventListener("change", () => apply());
  document.addEventListener("DOMContentLoaded", () => apply());
  document.addEventListener("click", (event) => {
    if (event.target.closest("[data-theme-switch]")) apply(root.dataset.bsTheme === "dark" ? "light" : "dark");
  });
})();
