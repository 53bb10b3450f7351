/** Light, dark, or as the system is. The colours are those of style.css. */

const KEY = "ciphermill-theme";

/** Fires `change` when the colours have changed. */
export const theme = new EventTarget();

/** @param {HTMLSelectElement} chooser Its values are those of `color-scheme`. */
export function setUpTheme(chooser) {
  const apply = () => {
    document.documentElement.style.colorScheme = chooser.value;
    theme.dispatchEvent(new Event("change"));
  };
  chooser.value = localStorage.getItem(KEY) ?? chooser.value;
  chooser.onchange = () => {
    localStorage.setItem(KEY, chooser.value);
    apply();
  };
  matchMedia("(prefers-color-scheme: dark)").onchange = apply;
  apply();
}

/** A colour of the style sheet as it is now, in a form that Plotly reads. @param {string} name */
export function colour(name) {
  const probe = document.head.appendChild(document.createElement("meta"));
  probe.style.color = `var(--${name}, var(--other))`;
  const { color } = getComputedStyle(probe);
  probe.remove();
  return color;
}
