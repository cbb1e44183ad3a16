import { signal } from "@preact/signals";
import type { Transport } from "../hosts/host";
import { ask } from "./answers";

/** What the user has typed or chosen. Python keeps it with the open trace, so it outlives the page. */
export class Drafts {
  private readonly texts = signal<Record<string, string>>({});

  constructor(private readonly transport: Transport) {}

  async load(): Promise<void> {
    const kept = await ask(this.transport, "GetDrafts", {});
    this.texts.value = { ...kept, ...this.texts.value };
  }

  /** Python files drafts under their branch's name, so they move or go when the branch does. */
  async reload(): Promise<void> {
    this.texts.value = await ask(this.transport, "GetDrafts", {});
  }

  get(key: string): string | undefined {
    return this.texts.value[key];
  }

  set(key: string, text: string | null): void {
    const { [key]: old = null, ...others } = this.texts.peek();
    if (old === text) return;
    this.texts.value = text === null ? others : { ...others, [key]: text };
    // If the server has gone, the page says so already. A reader with no server keeps it in the page.
    ask(this.transport, "KeepDraft", { key, text }).catch(() => {});
  }
}
