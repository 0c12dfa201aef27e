// The bar at the top of every screen.
import { Moon, Sun, Zap } from "lucide";
import { type Child, element, fill, icon, iconButton, label } from "../ui/dom";
import { isDark, setPreference } from "../ui/preferences";

export function toggleTheme(): void {
  setPreference("theme", isDark() ? "light" : "dark");
}

export function header(goHome: (() => void) | null, ...content: Child[]): HTMLElement {
  const theme = iconButton(Moon, "Switch between light and dark", toggleTheme);
  const drawTheme = () => fill(theme, icon(isDark() ? Sun : Moon));
  addEventListener("themechange", drawTheme);
  drawTheme();
  const logo = goHome ? iconButton(Zap, "Home", goHome) : label("", icon(Zap));
  logo.className = "logo";
  return element("header", { class: "top-bar" }, logo, ...content, theme);
}
