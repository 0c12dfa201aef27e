// The screen of an open notebook. It puts the parts together.
import { Play, RotateCcw, Search, Square } from "lucide";
import type { KernelFolder } from "../../session/kernel-folder";
import type { Session } from "../../session/session";
import type { OpenNotebook, Storage } from "../../storage";
import { CellActions } from "../notebook/actions";
import { attachCellTools, insertButtons } from "../notebook/cell-tools";
import { FindBar } from "../notebook/find-bar";
import { NotebookView } from "../notebook/notebook";
import { nestedOutput } from "../outputs/nested-output";
import { connectWidgets } from "../outputs/widget";
import { ContentsPanel } from "../panels/contents";
import { ExamplesPanel } from "../panels/examples";
import { FilesPanel } from "../panels/files";
import { HelpPane } from "../panels/help";
import { HistoryPanel } from "../panels/history";
import { NetworkPanel } from "../panels/network";
import { previewFile } from "../panels/preview";
import { Sidebar } from "../panels/sidebar";
import { VariablesPanel } from "../panels/variables";
import { toDataUrl, withMediaType } from "../ui/blobs";
import { box, button, element, iconButton, label } from "../ui/dom";
import { attachMenu, type MenuItems } from "../ui/menu";
import { attempt, noticeArea } from "../ui/notices";
import { CELL_MENU, type CommandGroups, commandGroups, MENUS } from "./commands";
import { header } from "./header";
import { KernelControl } from "./kernel-control";
import { bindKeys, type Command, describeKey, isCommandMode, runCommand } from "./keyboard";
import { goTo, showReminders } from "./navigation";
import { NotebookFile } from "./notebook-file";
import { openPalette } from "./palette";
import { folderOf, joinPath } from "./paths";
import { StatusBar } from "./status-bar";
import { followInTabIcon } from "./tab-icon";

export class Workbench {
  readonly notebook: NotebookView;
  readonly actions: CellActions;
  readonly file: NotebookFile;
  readonly kernel: KernelControl;
  readonly findBar: FindBar;
  readonly sidebar: Sidebar;
  readonly groups: CommandGroups;
  readonly commands: Command[];
  private readonly scroller = element("div", { class: "scroller", tabindex: -1 });
  private readonly contents: ContentsPanel;
  private readonly files: FilesPanel;
  private isLeaving = false;

  constructor(
    readonly storage: Storage,
    session: Session,
    private readonly opened: OpenNotebook,
    private readonly kernelFolder: KernelFolder,
  ) {
    this.notebook = new NotebookView(session, (source) => this.readMedia(source), this.scroller);
    this.actions = new CellActions(this.notebook);
    this.file = new NotebookFile(storage, this.notebook);
    this.kernel = new KernelControl(session, this.notebook.queue);
    this.findBar = new FindBar(this.notebook);
    this.contents = new ContentsPanel(this.notebook);
    this.files = this.createFilesPanel();
    this.sidebar = this.createSidebar();
    this.groups = commandGroups(this);
    this.commands = Object.values(this.groups)
      .flat()
      .filter((command) => command !== null);
    connectWidgets(
      session,
      (output) => nestedOutput(output, session, this.notebook),
      () => this.notebook.outputChanged(),
    );
  }

  show(): void {
    const { notebook, actions } = this;
    const help = new HelpPane(() => notebook.select(notebook.active));
    notebook.onHelp = (text) => help.show(text);
    const appendBar = box("append-bar", ...insertButtons(actions, () => notebook.cells.length));
    this.scroller.append(notebook.element, appendBar);
    const main = element(
      "main",
      {},
      noticeArea,
      box("stage", this.findBar.element, this.scroller),
      help.element,
    );
    document.body.replaceChildren(
      this.createHeader(),
      box("workspace", this.sidebar.rail, this.sidebar.element, main),
      new StatusBar(notebook, this.kernel).element,
    );
    const cellMenu = CELL_MENU.map((name) => this.commands.find(({ label }) => label === name));
    attachCellTools(notebook, actions, {
      cell: () => this.menuItems(cellMenu),
      output: () => this.menuItems(this.groups.Output),
    });
    this.file.adopt(this.opened);
    this.sidebar.restore();
    this.listen();
    if (notebook.cells.length === 1 && !notebook.active.source) notebook.active.edit();
    else notebook.select(notebook.cells[this.lastPlace] ?? notebook.active);
    notebook.on("select", () =>
      sessionStorage.setItem(`tablab-place:${this.file.path}`, String(notebook.activeIndex)),
    );
    const open = (path: string) => goTo(path, true);
    void attempt("Looking for unsaved edits", () => showReminders(this.storage, open));
  }

  /** The cell that was active before this tab was reloaded. */
  private get lastPlace(): number {
    return Number(sessionStorage.getItem(`tablab-place:${this.file.path}`));
  }

  /** A kernel and an upload belong to their tab, so while either has a use, this tab stays. */
  async open(path: string | null): Promise<void> {
    if (path === this.file.path) return;
    await this.file.save();
    goTo(path, this.notebook.queue.hasState || !this.file.isSaved || this.files.uploads.isBusy);
  }

  private createFilesPanel(): FilesPanel {
    const { file } = this;
    return new FilesPanel(this.storage, folderOf(this.opened.path), (path) => this.open(path), {
      get path() {
        return file.path;
      },
      save: () => file.save(),
      onTrashed: () => {
        this.isLeaving = !this.files.uploads.isBusy;
        if (this.isLeaving) void file.close().then(() => goTo(null, false));
      },
    });
  }

  private createSidebar(): Sidebar {
    const { storage, notebook, file, kernelFolder } = this;
    const open = (path: string) => void this.open(path);
    const history = new HistoryPanel(storage, file, notebook, open);
    const sidebar = new Sidebar([
      this.files,
      this.contents,
      new VariablesPanel(notebook),
      history,
      new ExamplesPanel(storage, async (name) =>
        open(await storage.copyExample(name, folderOf(file.path))),
      ),
      new NetworkPanel(storage),
    ]);
    file.onMove = () => {
      kernelFolder.moveTo(folderOf(file.path), notebook.session);
      sidebar.refresh();
    };
    file.onSaved = () => history.element.isConnected && sidebar.refresh();
    file.showReplacedText = () => history.showBeforeOutsideChange();
    kernelFolder.findNotebook = () => file.follow();
    notebook.on("queue", () => sidebar.refresh());
    return sidebar;
  }

  private menuItems(commands: (Command | null | undefined)[]): MenuItems {
    const asItem = (command: Command) => ({
      label: command.label,
      hint: command.keys && describeKey(command.keys[0]),
      run: () => {
        // The keys go on working in the notebook, and not on the menu's button.
        this.notebook.active.element.focus({ preventScroll: true });
        runCommand(command);
      },
    });
    return commands.map((command) => (command ? asItem(command) : null));
  }

  private createHeader(): HTMLElement {
    const { notebook, file, actions } = this;
    const menus = Object.entries(MENUS).map(([name, groups]) => {
      const opener = element("button", { class: "button quiet" }, name);
      const commands = groups.flatMap((group) => [null, ...this.groups[group]]).slice(1);
      attachMenu(opener, () => this.menuItems(commands));
      return opener;
    });
    const stop = button("Stop", () => notebook.queue.stop(), "quiet", Square);
    // It stays enabled while idle, since a widget's callback may be running.
    notebook.on("queue", () => stop.classList.toggle("danger", notebook.queue.isBusy));
    return header(
      () => void this.open(null),
      element("h1", {}, file.title),
      file.saveState,
      element("nav", { class: "menus", "aria-label": "Menus" }, ...menus),
      box("insert-bar", ...insertButtons(actions, () => actions.end, "quiet")),
      label("spacer"),
      button("Run all", () => notebook.runCells(notebook.cells), "primary", Play),
      stop,
      button("Restart", () => void this.kernel.confirmRestart(), "quiet", RotateCcw),
      iconButton(Search, `Command palette (${describeKey("Mod-k")})`, () =>
        openPalette(this.commands),
      ),
    );
  }

  private listen(): void {
    bindKeys(this.commands, () => this.notebook.queue.takeTyping());
    followInTabIcon(this.notebook);
    for (const type of ["copy", "cut", "paste"] as const) {
      document.addEventListener(type, (event) => {
        const hasText = type !== "paste" && String(getSelection()) !== "";
        if (isCommandMode() && !hasText) this.actions.useSystemClipboard(event);
      });
    }
    this.notebook.element.addEventListener("click", (event) => this.followLink(event));
    addEventListener("beforeunload", (event) => {
      // Jupyter and Colab keep their kernel through a reload, so people expect to lose nothing.
      const { isBusy, hasCostlyState } = this.notebook.queue;
      if (this.isLeaving || (this.file.isSaved && !isBusy && !hasCostlyState)) return;
      void this.file.save();
      event.preventDefault();
    });
  }

  private followLink(event: MouseEvent): void {
    const link = event
      .composedPath()
      .find((node) => node instanceof Element && node.matches("[data-href]"));
    const href = (link as Element | undefined)?.getAttribute("data-href");
    if (typeof href !== "string") return;
    event.preventDefault();
    void attempt("Following the link", async () => {
      const [file, anchor = ""] = href.split("#").map(decodeURIComponent);
      const path = joinPath(folderOf(this.file.path), file);
      if (!file) this.contents.goToAnchor(anchor);
      else if (/\.(ipynb|py)$/.test(path)) await this.open(path);
      else await previewFile(this.storage, path);
    });
  }

  private async readMedia(source: string): Promise<string> {
    const path = joinPath(folderOf(this.file.path), decodeURIComponent(source.split(/[?#]/)[0]));
    return toDataUrl(withMediaType(await this.storage.read(path), path));
  }
}
