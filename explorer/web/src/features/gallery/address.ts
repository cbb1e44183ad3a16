/** The page's address holds what is open and where the viewer is, so that a link shows the same thing. */

import { toQuery } from "../../core/address";
import type { Location } from "../../protocol";

const NO_TARGET = "none";
export const KEPT = "own";
const ADDRESSED = ["example", "trace", "launched"] as const;

/** What to open. `content` is a name or pasted text, and an empty `target` is none. */
export interface Subject {
  what: (typeof ADDRESSED)[number] | "text" | "upload";
  content: string;
  target: string;
  passes: string;
  module: string;
  /** What an uploaded model's importer is told: sizes to fix, and the code of converters. */
  dims?: string;
  converters?: string;
}

export function subjectOf(query: URLSearchParams): Subject | null {
  const what = ADDRESSED.find((key) => query.get(key));
  if (!what) return null;
  const passes = query.get("passes") ?? "";
  const target = query.get("target") ?? (passes ? NO_TARGET : "llvm");
  return {
    what,
    content: query.get(what) ?? "",
    target: target === NO_TARGET ? "" : target,
    passes,
    module: query.get("module") ?? "",
  };
}

/** A pasted or uploaded module is in no link. Its address has the `key` under which the server keeps it. */
export function addressOf(
  { what, content, target, passes, module }: Subject,
  place: Location,
  key: string,
): string {
  const build = what === "trace" ? {} : { target: target || (passes ? "" : NO_TARGET), passes, module };
  const subject =
    what === "text" || what === "upload" ? [[KEPT, key]] : Object.entries({ [what]: content, ...build });
  return `?${new URLSearchParams([...(subject.filter(([, value]) => value) as string[][]), ...toQuery(place)])}`;
}
