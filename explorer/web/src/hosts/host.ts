import type { Incoming, Location, Outgoing, Overview } from "../protocol";

/** How a request travels. `request` has its `kind`, and the promise is rejected with a `Refusal`. */
export interface Transport {
  ask(request: { kind: string }, progress?: (text: string) => void): Promise<unknown>;
  cancel(): void;
}

export interface HostEvents {
  /** The other side has set these parts of the location. */
  moved(patch: Partial<Location>): void;
  /** The trace itself has changed. */
  stale(): void;
  /** No more answers will come. */
  lost(why: string): void;
}

/** Hosts differ only in how a request travels, and in where the location is kept. */
export interface Host extends Transport {
  opening: Partial<Location>;
  /** What a link to this page would not carry, if the page has an address of its own. */
  unlinked?(overview: Overview): string[];
  /** A notebook saves this picture with the cell, for readers who have no kernel. */
  keepPicture?: (svg: string, caption: string) => void;
  /** `moved` says that the user went somewhere, as opposed to selecting or being followed. */
  publish(location: Location, moved: boolean, stepKey: number): void;
  subscribe(events: HostEvents): void;
}

const POLL_MS = 1000;
const LONGEST_POLL_MS = 16_000;
const SILENCE_MS = 60_000;

/**
 * Requests over a channel of messages. Several viewers may share one, so each has its own prefix.
 *
 * While it waits it polls, and Python sends again whatever was lost. A kernel delivers only while it handles
 * a message, so `inKernel` it polls without a pause. A kernel may also be silent for as long as a cell runs.
 */
export function connect(send: (text: string) => void, gone: string, inKernel = false) {
  const prefix = Math.random().toString(36).slice(2);
  const waiting = new Map<string, { message: Incoming; settle: (reply: Outgoing) => void }>();
  let [count, isLost, silence] = [0, false, 0];
  let [pollId, timer]: [string | null, ReturnType<typeof setTimeout> | undefined] = [null, undefined];
  let listener: Omit<HostEvents, "moved"> | null = null;

  function lose() {
    isLost = true;
    listener?.lost(gone);
    for (const [id, { settle }] of waiting)
      settle({ type: "Refused", id, refusal: { message: gone, line: null, choices: [] } });
  }

  function post(message: Incoming) {
    try {
      if (isLost) lose();
      else send(JSON.stringify(message));
    } catch {
      lose();
    }
  }

  function pollAfter(delay: number) {
    clearTimeout(timer);
    timer = setTimeout(poll, delay);
  }

  /** The poll or its answer may be lost too, so another follows if nothing comes. */
  function poll() {
    [pollId, timer] = [null, undefined];
    if (!waiting.size) return;
    if (!inKernel && silence > SILENCE_MS) return lose();
    const patience = Math.min(Math.max(silence, POLL_MS), LONGEST_POLL_MS);
    silence += patience;
    pollId = `${prefix}${count++}`;
    pollAfter(patience);
    post({ type: "Poll", id: pollId, waiting: [...waiting.keys()] });
  }

  return {
    lose,
    cancel: () => post({ type: "Cancel" }),
    ask: (request: { kind: string }, progress?: (text: string) => void) =>
      new Promise<unknown>((resolve, reject) => {
        const message: Incoming = { type: "Ask", id: `${prefix}${count++}`, request };
        const settle = (reply: Outgoing) => {
          if (reply.type === "Progress") return progress?.(reply.text);
          if (reply.type === "Unheard") return post(message);
          waiting.delete(message.id);
          return reply.type === "Refused"
            ? reject(reply.refusal)
            : resolve("result" in reply && reply.result);
        };
        waiting.set(message.id, { message, settle });
        post(message);
        if (inKernel && pollId === null) poll();
        else if (timer === undefined) pollAfter(POLL_MS);
      }),
    receive(text: string) {
      const reply: Outgoing = JSON.parse(text);
      silence = 0;
      if (reply.type === "Stale") listener?.stale();
      else if (reply.id !== pollId) waiting.get(reply.id)?.settle(reply);
      else if (inKernel) {
        clearTimeout(timer);
        poll();
      } else pollAfter(POLL_MS);
    },
    listen(events: typeof listener) {
      listener = events;
      if (isLost) events?.lost(gone);
    },
  };
}

export type Connection = ReturnType<typeof connect>;
