// Reads the fields of a plot, which may come from any notebook file.

export function bytesOf(base64: string): Uint8Array<ArrayBuffer> {
  return Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
}

/** Only a plain colour may reach a style, where anything else could name an outside image. */
export function colorOf(value: unknown): string {
  if (typeof value === "string" && /^#[0-9a-f]{6}$/i.test(value)) return value;
  throw new Error("not a colour");
}

export function brief(value: number, digits = 4): string {
  const rounded = Number(Number(value).toPrecision(digits));
  const size = Math.abs(rounded);
  return size !== 0 && (size < 1e-3 || size >= 1e6) ? rounded.toExponential() : String(rounded);
}
