// Sends the page a picture of the frame whenever that has come to rest, to be saved.
import { toPng } from "html-to-image";
import { tell } from "./link";

const REST_MS = 600;
/** Each element's whole style is copied, which takes about a millisecond. */
const MOST_ELEMENTS = 3000;
/** A canvas or a shadow root changes unseen, often just after it appears or is handled. */
const SECOND_LOOK_MS = 2000;
const HANDLING = ["pointerup", "pointerout", "wheel", "input", "keyup", "resize"];

let timer: ReturnType<typeof setTimeout> | undefined;
let latest = "";

async function send(): Promise<void> {
  const { body } = document;
  if (!body?.offsetWidth || !body.scrollHeight) return;
  if (body.querySelectorAll(":not(svg *)").length > MOST_ELEMENTS) return;
  const url = await toPng(body, {
    height: body.scrollHeight,
    pixelRatio: 1,
    skipFonts: true,
    backgroundColor: "#fff",
    filter: (node) => !(node instanceof HTMLScriptElement),
  }).catch(() => latest);
  if (url !== latest) tell({ kind: "picture", png: url.slice(url.indexOf(",") + 1) });
  latest = url;
}

export function pictureSoon(): void {
  clearTimeout(timer);
  timer = setTimeout(() => {
    timer = setTimeout(send, SECOND_LOOK_MS);
    void send();
  }, REST_MS);
}

export function watchForPictures(): void {
  const everything = { subtree: true, childList: true, attributes: true, characterData: true };
  new MutationObserver(pictureSoon).observe(document, everything);
  for (const type of HANDLING) addEventListener(type, pictureSoon, { capture: true });
  pictureSoon();
}
