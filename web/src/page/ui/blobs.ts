// Puts bytes into a URL.

export function toDataUrl(blob: Blob): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result));
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(blob);
  });
}

/** A notebook holds SVG as text, and other media as base64. Attachments may hold SVG either way. */
export function mediaUrl(mime: string, content: string): string {
  return content.includes("<")
    ? `data:${mime};charset=utf-8,${encodeURIComponent(content)}`
    : `data:${mime};base64,${content.replace(/\s/g, "")}`;
}

const MEDIA_TYPES: Record<string, string> = {
  png: "image/png",
  jpg: "image/jpeg",
  jpeg: "image/jpeg",
  gif: "image/gif",
  webp: "image/webp",
  avif: "image/avif",
  svg: "image/svg+xml",
  wav: "audio/wav",
  mp3: "audio/mpeg",
  ogg: "audio/ogg",
  mp4: "video/mp4",
  webm: "video/webm",
};

/** Types a file by its name. The type is empty unless the page can show it as media. */
export function withMediaType(blob: Blob, path: string): Blob {
  const extension = path.slice(path.lastIndexOf(".") + 1).toLowerCase();
  return blob.slice(0, blob.size, MEDIA_TYPES[extension] ?? "");
}
