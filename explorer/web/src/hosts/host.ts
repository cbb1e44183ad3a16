import type { Incoming, Location, Outgoing } from "../protocol";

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
  /** `moved` says that the user went somewhere, as opposed to selecting or being followed. */
  publish(location: Location, moved: boolean): void;
  subscribe(events: HostEvents): void;
}

/**
 * Requests over a channel of messages. Several viewers may share one, so each has its own prefix.
 * With `polls`, Python delivers only while it handles a message, so one is kept under way during a wait.
 */
export function connect(send: (text: string) => void, gone: string, polls = false) {
  const prefix = Math.random().toString(36).slice(2);
  const waiting = new Map<string, (reply: Outgoing) => void>();
  let [count, polling, isLost] = [0, false, false];
  let listener: Omit<HostEvents, "moved"> | null = null;

  function lose() {
    isLost = true;
    listener?.lost(gone);
    for (const [id, settle] of waiting)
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

  function poll() {
    if (!polls || polling || !waiting.size) return;
    polling = true;
    post({ type: "Poll", id: prefix });
  }

  return {
    lose,
    cancel: () => post({ type: "Cancel" }),
    ask: (request: { kind: string }, progress?: (text: string) => void) =>
      new Promise<unknown>((resolve, reject) => {
        const id = `${prefix}${count++}`;
        waiting.set(id, (reply) => {
          if (reply.type === "Progress") return progress?.(reply.text);
          waiting.delete(id);
          return reply.type === "Refused"
            ? reject(reply.refusal)
            : resolve("result" in reply && reply.result);
        });
        post({ type: "Ask", id, request });
        poll();
      }),
    receive(text: string) {
      const reply: Outgoing = JSON.parse(text);
      if (reply.type === "Stale") listener?.stale();
      else if (reply.id !== prefix) waiting.get(reply.id)?.(reply);
      else {
        polling = false;
        poll();
      }
    },
    listen(events: typeof listener) {
      listener = events;
      if (isLost) events?.lost(gone);
    },
  };
}

export type Connection = ReturnType<typeof connect>;
