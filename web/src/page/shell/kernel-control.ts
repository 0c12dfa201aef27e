// Restarts the kernel, and tells the user when it is stuck, has crashed or has no real GPU.
import type { Session } from "../../session/session";
import type { KernelOptions } from "../../shared/messages";
import type { RunQueue } from "../notebook/run-queue";
import { confirmAction } from "../ui/dialog";
import { hideNotice, showNotice } from "../ui/notices";
import { setPreference } from "../ui/preferences";
import { warnOfAdapter } from "./adapters";

export class KernelControl {
  constructor(
    private readonly session: Session,
    private readonly queue: RunQueue,
  ) {
    const checkAdapter = () => {
      if (session.options.device === "cpu") hideNotice("adapter");
      else if (session.info) warnOfAdapter(session.info.adapter);
    };
    session.on("info", checkAdapter);
    session.on("state", (state) => state === "starting" && hideNotice("kernel"));
    session.on("died", (reason) => this.showDeath(reason));
    session.on("stuck", (isStuck) => (isStuck ? this.showStuck() : hideNotice("stuck")));
    checkAdapter();
    if (session.state === "dead") session.ready.catch((error) => this.showDeath(error.message));
  }

  /** Asks first if there are variables to lose. Says whether the kernel was restarted. */
  async confirmRestart(options: Partial<KernelOptions> = {}): Promise<boolean> {
    const text = "Variables are lost. The notebook and your files stay as they are.";
    const isAgreed =
      !this.queue.hasState || (await confirmAction("Restart the kernel?", text, "Restart"));
    if (isAgreed) this.restart(options);
    return isAgreed;
  }

  async chooseDevice(device: KernelOptions["device"]): Promise<void> {
    if (device === this.session.options.device) return;
    if (await this.confirmRestart({ device })) setPreference("device", device);
  }

  private restart(options: Partial<KernelOptions> = {}): void {
    this.queue.cancel();
    // A failed start is reported by the "died" event.
    this.session.restart(options).catch(() => {});
  }

  private showDeath(reason: string): void {
    showNotice("kernel", {
      kind: "error",
      title: "The kernel has stopped. Your notebook is safe.",
      body: reason,
      actions: { "Restart the kernel": () => this.restart() },
      lasting: true,
    });
  }

  private showStuck(): void {
    showNotice("stuck", {
      kind: "warning",
      title: "The cell does not answer Stop.",
      body: "Wait for it, or restart the kernel, which loses the variables.",
      actions: { "Restart the kernel": () => this.restart() },
    });
  }
}
