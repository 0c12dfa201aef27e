// The user's choices for the page. Workers cannot reach localStorage, so cell code cannot either.

interface Preferences {
  theme: "system" | "light" | "dark";
  device: "auto" | "low-power" | "cpu";
  lineNumbers: "on" | "off";
  width: "normal" | "wide";
}

/** The first value of each list is the default. */
const CHOICES: { [Name in keyof Preferences]: Preferences[Name][] } = {
  theme: ["system", "light", "dark"],
  device: ["auto", "low-power", "cpu"],
  lineNumbers: ["off", "on"],
  width: ["normal", "wide"],
};

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

export function preference<Name extends keyof Preferences>(name: Name): Preferences[Name] {
  const stored = localStorage.getItem(`tablab-${name}`);
  return CHOICES[name].find((choice) => choice === stored) ?? CHOICES[name][0];
}

export function setPreference<Name extends keyof Preferences>(
  name: Name,
  value: Preferences[Name],
): void {
  localStorage.setItem(`tablab-${name}`, value);
  applyPreferences();
}

export function isDark(): boolean {
  return preference("theme") === "system" ? systemIsDark.matches : preference("theme") === "dark";
}

export function applyPreferences(): void {
  const { dataset } = document.documentElement;
  dataset.lineNumbers = preference("lineNumbers");
  dataset.width = preference("width");
  const theme = isDark() ? "dark" : "light";
  if (dataset.theme === theme) return;
  dataset.theme = theme;
  dispatchEvent(new Event("themechange"));
}

systemIsDark.addEventListener("change", applyPreferences);
