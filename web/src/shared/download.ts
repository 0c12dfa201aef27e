// Hands bytes to the browser's downloads.

const DOWNLOAD_START_MS = 60_000;

export function download(name: string, content: BlobPart): void {
  const link = document.createElement("a");
  // With this type, the URL can never open as a document of our origin.
  link.href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), DOWNLOAD_START_MS);
}
