// Numbers and errors as people read them.

export function formatBytes(bytes: number): string {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(units.length - 1, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  const value = bytes / 1024 ** power;
  return `${value.toFixed(power > 0 && value < 10 ? 1 : 0)} ${units[power]}`;
}

export function formatSeconds(seconds: number): string {
  if (seconds < 0.9995) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 59.95) return `${seconds.toFixed(1)} s`;
  const whole = Math.round(seconds);
  if (whole < 3600) return `${Math.floor(whole / 60)} min ${whole % 60} s`;
  return `${Math.floor(whole / 3600)} h ${Math.floor((whole % 3600) / 60)} min`;
}

export function count(amount: number, noun: string, plural = `${noun}s`): string {
  return `${amount.toLocaleString("en")} ${amount === 1 ? noun : plural}`;
}

/** "a, b, c and 7 more". */
export function listOf(names: string[], most = 4): string {
  const rest =
    names.length > most + 1 ? [`${(names.length - most).toLocaleString("en")} more`] : [];
  return new Intl.ListFormat("en-GB").format([
    ...(rest[0] ? names.slice(0, most) : names),
    ...rest,
  ]);
}

/** `time` is in milliseconds since 1970. */
export function formatMoment(time: number): string {
  return new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
}

const isToday = (time: number) => new Date(time).toDateString() === new Date().toDateString();

export function formatDay(time: number): string {
  return isToday(time) ? "Today" : new Date(time).toLocaleDateString([], { dateStyle: "medium" });
}

export function formatTimeOrDay(time: number): string {
  if (!isToday(time)) return formatDay(time);
  return new Date(time).toLocaleTimeString([], { timeStyle: "short" });
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** A notebook file may hold any text as a list of lines. */
export function joinLines(text: unknown): string {
  return Array.isArray(text) ? text.join("") : String(text ?? "");
}
