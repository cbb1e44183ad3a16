import { signal } from "@preact/signals";
import { toBase64 } from "../format";
import type { Connection, HostEvents } from "../hosts/host";
import { unlock } from "../hosts/token";
import type { Home, Location, Refusal } from "../protocol";
import { fromQuery, record, START } from "../state/address";
import { ask, refusalOf } from "../state/answers";
import { Store } from "../state/store";
import { addressOf, type Subject, subjectOf } from "./address";

const CHUNK = 4 * 2 ** 20;
const RECONNECT_MS = 1500;
const DROPPED = "The server no longer has what was open here: it was idle too long, or the server restarted.";

/** What the browser's history keeps beside an address. The server holds a `kept` trace under `key`. */
interface Entry {
  subject: Subject;
  key: string;
  kept: boolean;
}

/** Moves the app between the gallery and a trace, in step with the browser's history. */
export class Navigator {
  readonly home = signal<Home | null>(null);
  readonly opened = signal<{ entry: Entry; store: Store; events?: HostEvents; stop: () => void } | null>(
    null,
  );
  readonly inGallery = signal(true);
  readonly busy = signal<string | null>(null);
  readonly refusal = signal<(Refusal & { subject?: Subject }) | null>(null);
  readonly lost = signal<string | null>(null);
  private cancelled = false;

  constructor(private readonly connection: Connection) {
    connection.listen({
      stale: () => this.opened.value?.events?.stale(),
      lost: (why) => this.reconnect(why),
    });
    this.attempt(undefined, async () => {
      await unlock(connection, true);
      this.home.value = await ask(connection, "GetHome", {});
      addEventListener("popstate", () => this.arrive());
    }).then(() => this.home.value && this.arrive());
  }

  open(subject: Subject, file?: File): Promise<void> {
    return this.attempt(subject, async () => {
      if (file) await this.upload(file);
      this.show(await this.load(subject), START, true);
    });
  }

  cancel(): void {
    this.cancelled = true;
    this.connection.cancel();
  }

  leave(): void {
    this.inGallery.value = true;
    record(location.pathname, null, true);
  }

  resume(): void {
    const opened = this.opened.value;
    if (!opened) return;
    this.inGallery.value = false;
    record(addressOf(opened.entry.subject, opened.store.location.value), opened.entry, true);
  }

  /** Shows what the address and its entry in the history say. */
  private async arrive(): Promise<void> {
    const query = new URLSearchParams(location.search);
    const entry: Entry | null = history.state?.key ? history.state : null;
    const [subject, place, opened] = [subjectOf(query), fromQuery(query), this.opened.value];
    this.inGallery.value = true;
    if (entry && entry.key === opened?.entry.key) {
      this.inGallery.value = false;
      opened.store.adopt(place);
    } else if (entry || subject)
      await this.attempt(subject ?? undefined, async () => {
        const may = entry?.kept && !this.home.value?.restriction;
        if (may && (await ask(this.connection, "Resume", { key: entry.key })))
          return this.show(entry, place, false);
        if (!subject) throw new Error(DROPPED);
        this.show(await this.load(subject), place, false);
        if (entry?.kept && this.opened.value)
          this.opened.value.store.notice.value = `${DROPPED} It was opened anew, without any passes or runs of yours.`;
      });
  }

  private async attempt(subject: Subject | undefined, work: () => Promise<void>): Promise<void> {
    [this.busy.value, this.refusal.value, this.cancelled] = ["Opening", null, false];
    try {
      await work();
    } catch (error) {
      this.refusal.value = { ...refusalOf(error), subject };
    }
    this.busy.value = null;
  }

  private async load(subject: Subject): Promise<Entry> {
    const { what, content, target } = subject;
    const [home, progress] = [this.home.value as Home, (text: string) => (this.busy.value = text)];
    if (content.length > home.largest_text)
      throw new Error(`The text is over ${home.largest_text >> 20} MiB, the limit for TVMScript.`);
    // Passes need the token. Leaving them out would show a different trace at the link's step.
    if (what === "trace" || (what === "example" && !subject.passes && home.restriction)) {
      await ask(this.connection, "Browse", { what, name: content, target }, progress);
      return { subject, key: JSON.stringify(subject), kept: false };
    }
    const key = await ask(this.connection, "Open", { ...subject, what }, progress);
    return { subject: what === "text" ? { ...subject, content: "" } : subject, key, kept: true };
  }

  private async upload(file: File): Promise<void> {
    for (let offset = 0; offset === 0 || offset < file.size; offset += CHUNK) {
      if (this.cancelled) throw new Error("Cancelled.");
      this.busy.value = `Uploading ${file.name}: ${Math.round((100 * offset) / (file.size || 1))}%`;
      const data = await toBase64(file.slice(offset, offset + CHUNK));
      await ask(this.connection, "Upload", { total: file.size, offset, data });
    }
  }

  private show(entry: Entry, opening: Location, moved: boolean): void {
    this.opened.value?.stop();
    let events: HostEvents | undefined;
    const store = new Store({
      ask: this.connection.ask,
      cancel: this.connection.cancel,
      opening,
      publish: (place, went) => this.inGallery.peek() || record(addressOf(entry.subject, place), entry, went),
      subscribe: (given) => (events = given),
    });
    record(addressOf(entry.subject, opening), entry, moved);
    const stop = store.start();
    this.opened.value = { entry, store, events, stop };
    this.inGallery.value = false;
  }

  /** The address and its entry hold where the user was, so a reload is all that reconnecting takes. */
  private reconnect(why: string): void {
    if (this.lost.value) return;
    this.lost.value = why;
    this.opened.value?.events?.lost(why);
    const again = () =>
      setTimeout(
        () =>
          fetch(location.pathname, { method: "HEAD" }).then(
            (reply) => (reply.status < 500 ? location.reload() : again()),
            again,
          ),
        RECONNECT_MS,
      );
    again();
  }
}
