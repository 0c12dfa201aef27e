// Completion and signature help, from the live objects in the kernel.
import {
  acceptCompletion,
  autocompletion,
  type CompletionContext,
  type CompletionResult,
  completionStatus,
  moveCompletionSelection,
  selectedCompletion,
  startCompletion,
} from "@codemirror/autocomplete";
import { globalCompletion, localCompletionSource } from "@codemirror/lang-python";
import { syntaxTree } from "@codemirror/language";
import { type EditorState, type Extension, StateEffect, StateField } from "@codemirror/state";
import { EditorView, hoverTooltip, keymap, showTooltip, type Tooltip } from "@codemirror/view";
import type { Session } from "../../session/session";
import type { Inspection } from "../../shared/protocol";
import { box, element } from "../ui/dom";
import { highlighted } from "./highlight";

const ICON_OF_TYPE: Record<string, string> = {
  instance: "variable",
  module: "namespace",
  param: "property",
  path: "text",
  magic: "keyword",
};

const HOVER_MS = 700;

const setSignature = StateEffect.define<Tooltip | null>();

const signature = StateField.define<Tooltip | null>({
  create: () => null,
  update(tooltip, { effects, state, changes, docChanged, selection }) {
    for (const effect of effects) if (effect.is(setSignature)) return effect.value;
    if (!tooltip || !(docChanged || selection)) return tooltip;
    const pos = changes.mapPos(tooltip.pos);
    return callStart(state) === pos ? { ...tooltip, pos } : null;
  },
  provide: (field) => showTooltip.from(field),
});

/** Where the argument list around the cursor opens. */
function callStart(state: EditorState): number | null {
  const { head } = state.selection.main;
  const innermost = syntaxTree(state).resolveInner(head, -1);
  for (let node: typeof innermost | null = innermost; node; node = node.parent) {
    const isClosed = node.to === head && node.lastChild?.name === ")";
    if (node.name === "ArgList" && !isClosed) return node.from;
  }
  return null;
}

/** The first paragraph that does not repeat the signature. */
function summaryOf(docstring: string): string {
  const paragraph = docstring.split("\n\n").find((text) => !/^[\w.]+\(/.test(text)) ?? "";
  return paragraph.trim().slice(0, 300);
}

function helpTooltip(pos: number, found: Inspection, inFull: boolean): Tooltip {
  const text = inFull ? found.docstring : summaryOf(found.docstring);
  const dom = box(
    "signature",
    found.signature && element("code", {}, highlighted(found.signature, "python")),
    text && element("p", {}, text),
  );
  // Scrolling the help must not take the focus from the editor.
  dom.onmousedown = (event) => event.preventDefault();
  return { pos, above: true, create: () => ({ dom }) };
}

async function showSignature(view: EditorView, session: Session, inFull: boolean): Promise<void> {
  const { state } = view;
  const { head } = state.selection.main;
  const start = callStart(state);
  const found = await session.inspect(state.doc.toString(), head);
  const hasMoved = start === null ? view.state.doc !== state.doc : callStart(view.state) !== start;
  if (hasMoved || !view.hasFocus || !(found.signature || found.docstring)) return;
  view.dispatch({ effects: setSignature.of(helpTooltip(start ?? head, found, inFull)) });
}

async function explainHovered(view: EditorView, pos: number, session: Session) {
  const word = view.state.wordAt(pos);
  if (!word || !/VariableName|PropertyName/.test(syntaxTree(view.state).resolve(word.from, 1).name))
    return null;
  const before = view.state.sliceDoc(view.state.doc.lineAt(pos).from, word.to);
  const name = /[\p{L}\w.]*$/u.exec(before)?.[0] ?? "";
  // After "f().", the name would be mistaken for a global one.
  const found = name.startsWith(".") ? null : await session.inspect(name, name.length);
  return found?.signature ? { ...helpTooltip(word.from, found, false), end: word.to } : null;
}

function hideSignature(view: EditorView): boolean {
  if (!showsSignature(view)) return false;
  view.dispatch({ effects: setSignature.of(null) });
  return true;
}

async function complete(
  context: CompletionContext,
  session: Session,
): Promise<CompletionResult | null> {
  const node = syntaxTree(context.state).resolveInner(context.pos, -1);
  const isProse = /Comment|String|Number/.test(node.name);
  if (!context.explicit && (isProse || !context.matchBefore(/[\w\])]\.\w*|[a-z_%]\w+/i)))
    return null;
  const found = await session.complete(context.state.doc.toString(), context.pos);
  // A list that opened after Shift+Enter would have no blur to close it.
  if (!context.view?.hasFocus) return null;
  // IPython completes an attribute from its dot on.
  const dot = Number(
    found.matches.every(({ text, type }) => text.startsWith(".") && type !== "path"),
  );
  const options = found.matches.map(({ text, type }) => ({
    label: text.slice(dot),
    type: ICON_OF_TYPE[type] ?? type,
    boost: type === "param" ? 1 : 0,
  }));
  if (options.length) return { from: found.cursor_start + dot, to: found.cursor_end, options };
  // A kernel that is busy, or that has not run this cell yet, knows none of its names.
  const local = localCompletionSource(context);
  const builtIn = await globalCompletion(context);
  const words = (builtIn?.options ?? []).filter((option) => !option.apply);
  return local && { from: local.from, options: [...local.options, ...words] };
}

function followsCode({ state }: EditorView): boolean {
  const { empty, head } = state.selection.main;
  return empty && state.sliceDoc(state.doc.lineAt(head).from, head).trim() !== "";
}

function completeOnTab(view: EditorView): boolean {
  if (!isCompleting(view)) return followsCode(view) && startCompletion(view);
  if (!selectedCompletion(view.state)) moveCompletionSelection(true)(view);
  return acceptCompletion(view);
}

export function isCompleting({ state }: EditorView): boolean {
  return completionStatus(state) === "active";
}

export function showsSignature({ state }: EditorView): boolean {
  return Boolean(state.field(signature, false));
}

export function kernelAssistance(session: Session): Extension {
  const explain = (view: EditorView) => {
    if (!followsCode(view)) return false;
    void showSignature(view, session, true);
    return true;
  };
  return [
    signature,
    hoverTooltip((view, pos) => explainHovered(view, pos, session), {
      hoverTime: HOVER_MS,
      hideOnChange: true,
    }),
    // Nothing is selected at first, so that Enter after a name still starts a new line.
    autocompletion({
      override: [(context) => complete(context, session)],
      selectOnOpen: false,
      interactionDelay: 0,
    }),
    keymap.of([
      { key: "Tab", run: completeOnTab },
      { key: "Shift-Tab", run: explain },
      { key: "Escape", run: hideSignature },
    ]),
    EditorView.domEventObservers({
      blur: (_event, view) => queueMicrotask(() => hideSignature(view)),
    }),
    EditorView.updateListener.of(({ view, state, transactions }) => {
      const { head } = state.selection.main;
      const hasTyped = transactions.some((transaction) => transaction.isUserEvent("input.type"));
      if (hasTyped && state.sliceDoc(head - 1, head) === "(")
        void showSignature(view, session, false);
    }),
  ];
}
