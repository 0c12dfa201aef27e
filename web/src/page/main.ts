// The notebook page.
import { python } from "@codemirror/lang-python";
import { Prec } from "@codemirror/state";
import { EditorView, keymap } from "@codemirror/view";

import { Session } from "../session/session";

const session = new Session({}, { device: "auto", environment: {} });

function addCell(): void {
  const cell = document.createElement("section");
  const output = document.createElement("pre");
  const run = (view: EditorView) => {
    output.textContent = "";
    void session.request("execute_request", { code: view.state.doc.toString() }, ({ content }) =>
      output.append(content.text ?? content.data?.["text/plain"] ?? content.evalue ?? ""),
    );
    if (!cell.nextSibling) addCell();
    return true;
  };
  const shortcuts = Prec.highest(keymap.of([{ key: "Shift-Enter", run }]));
  const editor = new EditorView({ extensions: [shortcuts, python()], parent: cell });
  cell.append(output);
  document.querySelector("main")?.append(cell);
  editor.focus();
}

addCell();
