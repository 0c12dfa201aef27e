// uPlot fails to load if the browser's language is no valid tag, as in the POSIX locale.
try {
  Intl.getCanonicalLocales(navigator.language);
} catch {
  Object.defineProperty(navigator, "language", { value: "en-US" });
}
