// The cards for images, histograms, text and settings.
import { renderMarkdown } from "../page/markdown/markdown";
import { toDataUrl } from "../page/ui/blobs";
import { box, element, fill } from "../page/ui/dom";
import { type Card, runLabel, type Track } from "./card";
import { rangeOf, ridges } from "./drawings";
import type { Histogram } from "./events";
import type { Value } from "./runs";

type Draw<T> = (target: HTMLElement, value: T) => Promise<void>;

/** Shows one step of each run, with a slider. At its end, the slider follows new steps. */
function stepCard<T>(target: HTMLElement, draw: Draw<T>, onChange: () => void): Card<T> {
  const rows = new Map<string, (track: Track<T>) => HTMLElement>();

  function createRow(): (track: Track<T>) => HTMLElement {
    const [caption, content] = [box(""), box("")];
    const slider = element("input", { type: "range", max: 0, "aria-label": "Step" });
    const row = box("", caption, slider, content);
    let shown: T | undefined;
    return ({ run, series: { steps, values } }) => {
      const isAtEnd = slider.value === slider.max;
      slider.max = String(steps.length - 1);
      slider.hidden = steps.length < 2;
      if (isAtEnd) slider.value = slider.max;
      const show = async () => {
        const [step, value] = [steps[slider.valueAsNumber], values[slider.valueAsNumber]];
        fill(caption, runLabel(run, `step ${step}`));
        if (value === shown) return;
        shown = value;
        const drawn = box("");
        await draw(drawn, value);
        if (value === shown) fill(content, drawn);
        onChange();
      };
      slider.oninput = show;
      void show();
      return row;
    };
  }

  return {
    show(tracks) {
      const shown = tracks.map((track) => {
        const row = rows.get(track.run.name) ?? createRow();
        rows.set(track.run.name, row);
        return row(track);
      });
      place(target, shown);
    },
    still() {
      const copy = target.cloneNode(true) as HTMLElement;
      for (const slider of copy.querySelectorAll("input")) slider.remove();
      return copy.innerHTML;
    },
  };
}

/** Leaves nodes that are in place alone, so that a drag on one goes on. */
export function place(parent: HTMLElement, children: HTMLElement[]): void {
  const isSame = children.every((child, index) => child === parent.children[index]);
  if (!isSame || children.length !== parent.children.length) fill(parent, ...children);
}

const SMALL_IMAGE = 300;

const drawImage: Draw<Value<"images">> = async (target, bytes) => {
  // A browser tells GIF and JPEG by their bytes.
  const src = await toDataUrl(new Blob([bytes], { type: "image/png" }));
  const image = target.appendChild(element("img", { src, alt: "Logged image" }));
  await new Promise((resolve) => Object.assign(image, { onload: resolve, onerror: resolve }));
  const longest = Math.max(image.naturalWidth, image.naturalHeight);
  const enlarged = `width:${(image.naturalWidth * SMALL_IMAGE) / longest}px;image-rendering:pixelated`;
  image.style.cssText = longest < SMALL_IMAGE ? enlarged : "max-width:100%";
};

const drawText: Draw<string> = (target, text) =>
  renderMarkdown(target.appendChild(box("prose")), text, () => Promise.reject());

export const imageCard = (target: HTMLElement, onChange: () => void) =>
  stepCard(target, drawImage, onChange);

export const textCard = (target: HTMLElement, onChange: () => void) =>
  stepCard(target, drawText, onChange);

export function histogramCard(target: HTMLElement): Card<Histogram> {
  return {
    show(tracks) {
      const all = tracks.flatMap(({ series }) => series.values);
      const across = rangeOf(all.flatMap(({ min, max }) => [min, max]));
      const parts = tracks.map(
        ({ run, series }) => runLabel(run).outerHTML + ridges(series, across, run.color),
      );
      target.innerHTML = parts.join("");
    },
    still: () => target.innerHTML,
  };
}

export function settingsCard(target: HTMLElement): Card<Value<"settings">> {
  return {
    show(tracks) {
      const rows = tracks.map(({ run, series }) => {
        const ends = [...run.tags("scalars")].map(([tag, { values }]): [string, string] => [
          tag,
          String(Number(values[values.length - 1].toPrecision(4))),
        ]);
        return new Map([...series.values[series.values.length - 1], ...ends]);
      });
      const names = [...new Set(rows.flatMap((row) => [...row.keys()]))];
      const head = element("tr", {}, ...["Run", ...names].map((name) => element("th", {}, name)));
      const body = rows.map((row, index) => {
        const cells = [runLabel(tracks[index].run), ...names.map((name) => row.get(name))];
        return element("tr", {}, ...cells.map((cell) => element("td", {}, cell)));
      });
      fill(target, element("table", {}, element("thead", {}, head), element("tbody", {}, ...body)));
    },
    still: () => target.innerHTML,
  };
}
