// The board's controls, and a card for each tag of the chosen kind.
import { box, element, fill, label } from "../page/ui/dom";
import { type Card, runLabel, type Track, trackKey } from "./card";
import { histogramCard, imageCard, place, settingsCard, textCard } from "./cards";
import type { Kind, Run } from "./runs";
import { scalarCard } from "./scalars";

type CreateCard = (target: HTMLElement, onChange: () => void) => Card<never>;

const KINDS: Record<Kind, [title: string, create: CreateCard]> = {
  scalars: ["Scalars", scalarCard],
  images: ["Images", imageCard],
  histograms: ["Histograms", histogramCard],
  text: ["Text", textCard],
  settings: ["HParams", settingsCard],
};
const MOST_CARDS = 24;

interface Shown {
  element: HTMLElement;
  card: Card<never>;
  drawn?: string;
}

const titleOf = (kind: Kind, tag: string) =>
  kind === "settings" ? "Settings and last values" : tag;

export class Board {
  private runs: Run[] = [];
  private chosen: Kind = "scalars";
  private readonly shown = new Map<string, Shown>();
  private readonly choices = new Map<string, { element: HTMLElement; box: HTMLInputElement }>();
  private readonly tabs = Object.entries(KINDS).map(([kind, [title]]) => {
    const onclick = () => {
      this.chosen = kind as Kind;
      this.draw();
    };
    const tab = element("button", { type: "button", class: "button quiet", onclick }, title);
    return { kind: kind as Kind, tab };
  });
  private readonly filter = this.input({
    type: "search",
    placeholder: "Filter tags",
    "aria-label": "Filter tags",
  });
  private readonly smoothing = this.input({ type: "range", max: 0.99, step: 0.01, value: 0.6 });
  private readonly weight = label("board-weight");
  private readonly logarithmic = this.input({ type: "checkbox" });
  private readonly scalarControls = label(
    "board-row",
    element("label", {}, "Smoothing", this.smoothing, this.weight),
    element("label", {}, this.logarithmic, "Log scale"),
  );
  private readonly tabRow = label("board-tabs", ...this.tabs.map(({ tab }) => tab));
  private readonly controls = box("board-row", this.tabRow, this.scalarControls, this.filter);
  private readonly runRow = box("board-row board-runs");
  private readonly cards = box("board-cards");
  private readonly rest = box("output-note");
  readonly element = box("board", this.controls, this.runRow, this.cards, this.rest);

  constructor(private readonly onChange: () => void) {}

  show(runs: Run[]): void {
    this.runs = runs;
    const choices = runs.map((run) => {
      const key = `${run.name} ${run.color}`;
      if (!this.choices.has(key)) {
        const box = this.input({ type: "checkbox", checked: true });
        this.choices.set(key, { box, element: element("label", {}, box, runLabel(run)) });
      }
      return this.choices.get(key)?.element as HTMLElement;
    });
    place(this.runRow, choices);
    this.draw();
  }

  /** The cards on show, as passive HTML. */
  still(): string {
    const cards = [...this.cards.children].flatMap((child) => {
      const card = [...this.shown.values()].find(({ element }) => element === child)?.card;
      const width = this.kind === "settings" ? "100%" : "360px";
      const title = element("strong", {}, child.firstChild?.textContent).outerHTML;
      return `<div style="width:${width};max-width:100%;font-size:13px">${title}<div>${card?.still()}</div></div>`;
    });
    return cards.length
      ? `<div style="display:flex;flex-wrap:wrap;gap:16px">${cards.join("")}</div>`
      : "";
  }

  destroy(): void {
    for (const { card } of this.shown.values()) card.destroy?.();
  }

  private get kinds(): Kind[] {
    const all = this.tabs.map(({ kind }) => kind);
    return all.filter((kind) => this.runs.some((run) => run.tags(kind).size));
  }

  private get kind(): Kind {
    return this.kinds.includes(this.chosen) ? this.chosen : (this.kinds[0] ?? this.chosen);
  }

  private input(attributes: Record<string, string | number | boolean>): HTMLInputElement {
    return element("input", { ...attributes, oninput: () => this.draw() });
  }

  private draw(): void {
    const { kind, kinds } = this;
    for (const each of this.tabs) {
      each.tab.hidden = !kinds.includes(each.kind);
      each.tab.ariaPressed = String(each.kind === kind);
    }
    this.controls.hidden = kinds.length === 0;
    this.scalarControls.hidden = kind !== "scalars";
    this.weight.textContent = this.smoothing.valueAsNumber.toFixed(2);
    const runs = this.runs.filter(
      (run) => this.choices.get(`${run.name} ${run.color}`)?.box.checked,
    );
    const wanted = kind === "settings" ? "" : this.filter.value.toLowerCase();
    const tags = [...new Set(runs.flatMap((run) => [...run.tags(kind).keys()]))]
      .filter((tag) => tag.toLowerCase().includes(wanted))
      .sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
    const keys = tags.slice(0, MOST_CARDS).map((tag) => `${kind} ${tag}`);
    for (const [key, { card }] of this.shown) {
      if (!keys.includes(key) && this.shown.delete(key)) card.destroy?.();
    }
    const shown = keys.map(
      (key, index) => this.shown.get(key) ?? this.create(key, kind, tags[index]),
    );
    place(
      this.cards,
      shown.map(({ element }) => element),
    );
    for (const [index, each] of shown.entries()) this.drawCard(each, runs, tags[index]);
    const left = tags.length - keys.length;
    fill(this.rest, left > 0 && `${left} more tags are not shown. Use the filter to find them.`);
    this.onChange();
  }

  private create(key: string, kind: Kind, tag: string): Shown {
    const body = box("");
    const frame = element(
      "figure",
      { "data-kind": kind },
      element("figcaption", {}, titleOf(kind, tag)),
      body,
    );
    const shown = { element: frame, card: KINDS[kind][1](body, this.onChange) };
    this.shown.set(key, shown);
    return shown;
  }

  private drawCard(shown: Shown, runs: Run[], tag: string): void {
    const { kind } = this;
    const tracks = runs.flatMap((run) => {
      const series = run.tags(kind).get(tag);
      return series ? [{ run, series } as Track<never>] : [];
    });
    const look = {
      smoothing: this.smoothing.valueAsNumber,
      isLogarithmic: this.logarithmic.checked,
    };
    const state = JSON.stringify([
      look,
      tracks.map((each) => [trackKey(each), each.series.version]),
    ]);
    // The table of settings also holds the scalars' last values.
    if (state !== shown.drawn || kind === "settings") shown.card.show(tracks, look);
    shown.drawn = state;
  }
}
