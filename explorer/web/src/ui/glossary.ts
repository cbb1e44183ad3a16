/** The field's words, which are explained wherever the viewer shows them. */

/** What each kind of change means. */
export const KINDS: Record<string, string> = {
  rewritten: "It is computed in another way, and has the same shape and dtype.",
  widened: "The compiler now knows less about it, such as its shape.",
  refined: "The compiler now knows more about it, such as its shape.",
  specialized: "A symbol in its shape was replaced, as by a fixed size.",
  changed: "Its shape or dtype is now a different one.",
  added: "This pass made it, and nothing before the pass corresponds to it.",
  removed: "It was there before this pass, and nothing corresponds to it now.",
  fused: "It is now computed together with other operators, in one function.",
};

export const TERMS: Record<string, string> = {
  annotation: "What the compiler knows of a value: its shape and dtype. TVM calls it StructInfo or Type.",
  "bank conflict":
    "Shared memory has 32 banks. Threads of a warp that want different words of one bank must take turns.",
  barrier: "Every thread of a block waits here until all of them have arrived.",
  binding: "One line of a Relax function, which gives a name to a value.",
  bookkeeping: "The allocations, frees and shape checks that the compiler adds around kernel calls.",
  broadcast: "An operator that works element by element, repeating the smaller operand as NumPy does.",
  call_tir: "A call of a kernel, which writes its result into a new tensor.",
  "dataflow block": "A stretch of a function with no side effects, which passes may freely rearrange.",
  drift: "How far each value moves when a model runs at a lower precision, or after other passes.",
  elementwise: "An operator whose every output element depends on the same element of its operands.",
  hazard: "A race between threads, or an access outside a buffer, which can give a wrong result.",
  injective: "An operator that only moves elements, such as a transpose or a reshape.",
  kernel: "A compiled loop nest that computes one or more operators.",
  lens: "A question that is asked of the whole graph, such as where memory goes. Its answers mark the nodes.",
  match_cast: "A check of a value's shape at run time, which can give names to its sizes.",
  occupancy: "The share of a multiprocessor's warps that can be in use at once.",
  opaque: "An operator that TVM cannot see into, and so does not fuse.",
  "own error": "The error that an operator adds by itself, when it is given exact operands.",
  PrimFunc: "A function of loops and buffers, written in TIR. It becomes a kernel.",
  PTX: "NVIDIA's portable assembly language, to which CUDA is compiled.",
  roofline: "A plot of each kernel against the device's limits on arithmetic and on memory traffic.",
  SASS: "The machine code of one NVIDIA architecture.",
  schedule: "The steps that rearrange a kernel's loops to suit a device, without changing its result.",
  sector: "A 32-byte piece of global memory. The fewer that a warp touches at once, the faster.",
  "shared memory": "A small, fast memory that the threads of one block have in common.",
  spill: "A value that did not fit in the registers, and went to slow memory.",
  "strided inner loop": "The innermost loop jumps through memory, so it uses little of each cache line.",
  symbol: "A size that is known only at run time, such as the batch.",
  TIR: "TVM's language of loops and buffers, in which kernels are written.",
  unscheduled: "The kernel is still the plain loops that define it, and has not been fitted to the device.",
  vectorized: "It works on several elements with each instruction.",
  VM: "TVM's virtual machine, which allocates memory and calls the kernels in order.",
  warp: "A group of 32 GPU threads that run each instruction together.",
  widened: KINDS.widened as string,
};

/** These are so common that underlining them in every sentence would hide the rest. */
const ONLY_WHEN_ASKED = ["kernel", "schedule", "symbol", "lens", "drift"];
const IN_PROSE = Object.keys(TERMS).filter((term) => !ONLY_WHEN_ASKED.includes(term));
const PATTERN = new RegExp(`(?<![\\w./])(${IN_PROSE.join("|")})s?(?![\\w/])`, "g");

/** Splits a text so that the first use of each term is a part of its own, with its meaning. */
export function explained(text: string): [part: string, meaning?: string][] {
  const [parts, seen] = [[] as [string, string?][], new Set<string>()];
  let done = 0;
  for (const { 0: whole, 1: term = "", index } of text.matchAll(PATTERN)) {
    if (seen.has(term)) continue;
    seen.add(term);
    parts.push([text.slice(done, index)], [whole, TERMS[term]]);
    done = index + whole.length;
  }
  return [...parts, [text.slice(done)]];
}
