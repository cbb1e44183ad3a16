import { type Signal, signal } from "@preact/signals";
import { type InferOutput, safeParse, summarize } from "valibot";
import type { Transport } from "../hosts/host";
import { type Refusal, type Requests, replies } from "../protocol";

export type Kind = keyof Requests;
export type Reply<K extends Kind> = InferOutput<(typeof replies)[K]>;

/** An answer is pending, failed or given, and nothing stands in for one that is not given. */
export type Answer<T> =
  | { state: "pending"; value?: undefined }
  | { state: "failed"; message: string; value?: undefined }
  | { state: "given"; value: T };

export const PENDING: Answer<never> = { state: "pending" };
export const given = <T>(value: T): Answer<T> => ({ state: "given", value });

/** The answer that follows from another, which is pending or failed for as long as that one is. */
export function next<T, U>(answer: Answer<T>, follow: (value: T) => Answer<U>): Answer<U> {
  return answer.state === "given" ? follow(answer.value) : answer;
}

/** Whatever was thrown, as a refusal. */
export function refusalOf(error: unknown): Refusal {
  return { line: null, choices: [], ...(error as object), message: (error as Refusal).message ?? `${error}` };
}

export async function ask<K extends Kind>(
  transport: Transport,
  kind: K,
  fields: Requests[K],
  progress?: (text: string) => void,
): Promise<Reply<K>> {
  const reply = safeParse(replies[kind], await transport.ask({ kind, ...fields }, progress));
  if (reply.success) return reply.output as Reply<K>;
  throw new Error(
    `The answer to ${kind} is not what this viewer expects. Reload the page. ${summarize(reply.issues.slice(0, 1) as never)}`,
  );
}

const keyOf = (kind: Kind, fields: object) => JSON.stringify([kind, Object.entries(fields).sort()]);

type Asker = <K extends Kind>(kind: K, fields: Requests[K]) => Promise<Reply<K>>;

/** Python's answers, each fetched once. Reading one in a component redraws it when the answer comes. */
export class Answers {
  /** Counts the times that failures were forgotten. */
  readonly retries = signal(0);
  private readonly known = new Map<string, { answer: Signal<Answer<unknown>>; promise: Promise<unknown> }>();

  constructor(private readonly asker: Asker) {}

  read<K extends Kind>(kind: K, fields: Requests[K]): Answer<Reply<K>> {
    this.retries.value;
    return this.entry(kind, fields).answer.value as Answer<Reply<K>>;
  }

  fetch<K extends Kind>(kind: K, fields: Requests[K]): Promise<Reply<K>> {
    return this.entry(kind, fields).promise as Promise<Reply<K>>;
  }

  /** Has whatever failed asked again, when it is next read. */
  retry(): void {
    for (const [key, { answer }] of this.known) if (answer.peek().state === "failed") this.known.delete(key);
    this.retries.value++;
  }

  /** Has one question asked again. */
  forget<K extends Kind>(kind: K, fields: Requests[K]): void {
    this.known.delete(keyOf(kind, fields));
    this.retries.value++;
  }

  private entry<K extends Kind>(kind: K, fields: Requests[K]) {
    const key = keyOf(kind, fields);
    let found = this.known.get(key);
    if (!found) {
      const answer = signal<Answer<unknown>>(PENDING);
      // Reading is often part of a computation, which must not change other signals on the spot.
      const promise = Promise.resolve().then(() => this.asker(kind, fields));
      promise.then(
        (value) => (answer.value = given(value)),
        (error) => (answer.value = { state: "failed", message: refusalOf(error).message }),
      );
      found = { answer, promise };
      this.known.set(key, found);
    }
    return found;
  }
}
