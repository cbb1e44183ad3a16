import { signal } from "@preact/signals";
import { fromQuery, OVERVIEW, record } from "../../core/address";
import { ask, refusalOf } from "../../core/answers";
import { Store } from "../../core/store";
import type { Connection, HostEvents } from "../../hosts/host";
import { unlock } from "../../hosts/token";
import type { Home, Location, Overview, Refusal } from "../../protocol";
import { toBase64 } from "../../ui/format";
import { addressOf, KEPT, type Subject, subjectOf } from "./address";

const CHUNK = 4 * 2 ** 20;
const RECONNECT_MS = 1500;
const DROPPED = "The server no longer has what was open here, most likely because it has restarted.";
const REPLAYED = "This trace had been idle, so its passes were run again. Runs and checks were not kept.";
const NOT_CARRIED =
  "This link is to a module that somebody pasted or uploaded, and a link does not carry that. Ask them for the file from “Save as one HTML file”, in the ⋯ menu.";
const PASTED: Subject = { what: "text", content: "", target: "", passes: "", module: "" };

/** What the browser's history keeps beside an address. The server holds a `kept` trace under `key`. */
interface Entry {
  subject: Subject;
  key: string;
  kept: boolean;
}

function unlinked({ what }: Subject, { branches, runs }: Overview): string[] {
  const parts = {
    "your module": what === "text" || what === "upload",
    "the file, to anybody without the token": what === "launched",
    "the passes and edits that you applied": branches.length > 1 || branches.some((each) => each.can_undo),
    "your runs": runs.length > 0,
  };
  return Object.entries(parts).flatMap(([part, isLeftOut]) => (isLeftOut ? [part] : []));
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
      this.show(await this.load(subject), OVERVIEW, true);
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
    const { entry, store } = opened;
    record(
      addressOf(entry.subject, store.location.value, entry.key),
      { ...entry, stepKey: store.step.value?.key },
      true,
    );
  }

  /** Shows what the address and its entry in the history say. */
  private async arrive(): Promise<void> {
    const query = new URLSearchParams(location.search);
    const key = query.get(KEPT);
    const own: Entry | null = key ? { subject: PASTED, key, kept: true } : null;
    const entry: Entry | null = history.state?.key ? history.state : own;
    const [subject, place, opened] = [subjectOf(query), fromQuery(query), this.opened.value];
    const stepKey: number | undefined = history.state?.stepKey;
    if (entry && entry.key === opened?.entry.key) {
      this.inGallery.value = false;
      opened.store.goBack(place, stepKey);
      return;
    }
    this.inGallery.value = true;
    if (!entry && !subject) return;
    await this.attempt(subject ?? undefined, async () => {
      const isRestricted = !!this.home.value?.restriction;
      const progress = (text: string) => (this.busy.value = text);
      const found =
        entry?.kept && !isRestricted
          ? await ask(this.connection, "Resume", { key: entry.key }, progress)
          : "gone";
      if (found === "gone" && !subject)
        throw new Error(isRestricted || !history.state?.key ? NOT_CARRIED : DROPPED);
      this.show(entry && found !== "gone" ? entry : await this.load(subject as Subject), place, false);
      const anew = entry?.kept ? `${DROPPED} It was opened anew, without any passes or runs of yours.` : null;
      if (this.opened.value)
        this.opened.value.store.notice.value = { kept: null, replayed: REPLAYED, gone: anew }[found];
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
    // Passes other than an example's own need the token. Leaving them out would show a different trace at the link's step.
    const usual = ["", home.examples.find(({ name }) => name === content)?.passes];
    if (what === "trace" || (what === "example" && usual.includes(subject.passes) && home.restriction)) {
      await ask(this.connection, "Browse", { what, name: content, target }, progress);
      return { subject, key: JSON.stringify(subject), kept: false };
    }
    const key = await ask(this.connection, "Open", { dims: "", converters: "", ...subject, what }, progress);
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
      publish: (place, went, stepKey) =>
        this.inGallery.peek() ||
        record(addressOf(entry.subject, place, entry.key), { ...entry, stepKey }, went),
      unlinked: (overview) => unlinked(entry.subject, overview),
      subscribe: (given) => (events = given),
    });
    record(addressOf(entry.subject, opening, entry.key), entry, moved);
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
