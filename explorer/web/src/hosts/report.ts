/** The HTML file's host. Every reply is in the page, packed, and is unpacked when first asked for. */

import { fromQuery, record, toQuery } from "../core/address";
import type { Location } from "../protocol";
import { unpack } from "./packing";

const unpacked = new Map<string, Promise<unknown>>();

function embedded<T>(name: string, read: (bytes: Uint8Array<ArrayBuffer>) => T): Promise<T> {
  if (!unpacked.has(name)) {
    const packed = atob(document.getElementById(`rx-${name}`)?.textContent ?? "");
    const bytes = new Uint8Array(packed.length);
    for (let at = 0; at < packed.length; at++) bytes[at] = packed.charCodeAt(at);
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
    unpacked.set(
      name,
      new Response(stream).arrayBuffer().then((buffer) => read(new Uint8Array(buffer))),
    );
  }
  return unpacked.get(name) as Promise<T>;
}

/** A first byte of 1 marks what has been through `pack`. No JSON starts so. */
const textOf = (bytes: Uint8Array) =>
  bytes[0] === 1 ? unpack(bytes.subarray(1)) : new TextDecoder().decode(bytes);
const parsed = (bytes: Uint8Array) => JSON.parse(textOf(bytes));

/** See `Shelf` in explorer/hosts/report/store.py. */
interface Shelf {
  starts: number[];
  places: Record<string, Record<string, number | string>>;
}

async function ask({ kind, ...fields }: { kind: string }): Promise<unknown> {
  const values = Object.entries(fields)
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([, value]) => value);
  const last = JSON.stringify(values.pop() ?? null);
  const shelf = document.getElementById(`rx-${kind}`) && (await embedded<Shelf>(kind, parsed));
  const place = shelf?.places[JSON.stringify(values)]?.[last];
  if (typeof place === "string") throw { message: place };
  if (!shelf || place === undefined)
    throw { message: `This report holds no answer to ${kind}, and has no Python to work one out.` };
  const chunk = shelf.starts.findLastIndex((start) => start <= place);
  const replies = await embedded(`${kind}-${chunk}`, (bytes) => textOf(bytes).split("\n"));
  return JSON.parse(replies[place - (shelf.starts[chunk] ?? 0)] ?? "");
}

const [url, opening] = await Promise.all([
  embedded("viewer", (bytes) => URL.createObjectURL(new Blob([bytes], { type: "text/javascript" }))),
  embedded<Location>("opening", parsed),
]);
const addressed = () => (location.hash ? fromQuery(new URLSearchParams(location.hash.slice(1))) : opening);
const viewer: typeof import("../index") = await import(url);
viewer.mount(document.getElementById("viewer") as HTMLElement, {
  ask,
  cancel() {},
  opening: addressed(),
  // Inside a lesson's page, the address and the history are that page's.
  publish: (place, moved) => window === top && record(`#${toQuery(place)}`, null, moved),
  subscribe: (events) => addEventListener("popstate", () => events.moved(addressed())),
});
