/** Which of some texts a query finds. */

/** Those with every word. If none has them all, those with any, provided that each word is found. */
export function find<T>(query: string, items: T[], textOf: (item: T) => string): T[] {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  if (!words.length) return [];
  const hits = items.map((item) => {
    const text = textOf(item).toLowerCase();
    return words.filter((word) => text.includes(word));
  });
  const whole = items.filter((_, at) => hits[at]?.length === words.length);
  const eachIsFound = new Set(hits.flat()).size === new Set(words).size;
  return whole.length || !eachIsFound ? whole : items.filter((_, at) => hits[at]?.length);
}
