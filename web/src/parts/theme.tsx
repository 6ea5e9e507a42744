import { withStorage } from "../app/storage";
import { isDark, THEME_CHANGED } from "../graph/flame_view";

const KEY = "kiln-theme";

/** With no choice saved, the page follows the system. */
export function restoreTheme(): void {
  document.documentElement.style.colorScheme = withStorage((storage) => storage.getItem(KEY)) ?? "";
}

export function ThemeButton() {
  const toggle = () => {
    const theme = isDark(document.body) ? "light" : "dark";
    document.documentElement.style.colorScheme = theme;
    dispatchEvent(new Event(THEME_CHANGED));
    withStorage((storage) => storage.setItem(KEY, theme));
  };
  return (
    <button
      type="button"
      class="icon"
      aria-label="Switch between light and dark"
      title="Light or dark"
      onClick={toggle}
    >
      <svg viewBox="0 0 16 16" width="16" height="16" aria-hidden="true">
        <circle cx="8" cy="8" r="6.25" fill="none" stroke="currentColor" stroke-width="1.5" />
        <path d="M8 2a6 6 0 0 1 0 12z" fill="currentColor" />
      </svg>
    </button>
  );
}

export function Logo() {
  return (
    <>
      <svg viewBox="0 0 16 16" width="20" height="20" aria-hidden="true">
        <rect x="1" y="11" width="14" height="4" rx="1" fill="#c2410c" />
        <rect x="3" y="6" width="9" height="4" rx="1" fill="#ea6a1a" />
        <rect x="6" y="1" width="4" height="4" rx="1" fill="#f5a524" />
      </svg>
      Kiln
    </>
  );
}
