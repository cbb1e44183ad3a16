/** Which of some texts a query finds. */

/** Those with every word. A word that ends in a number means that very number, if any text has it. */
export function find<T>(query: string, items: T[], textOf: (item: T) => string): T[] {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  if (!words.length) return [];
  const texts = items.map((item) => textOf(item).toLowerCase());
  const tests = words.map((word) => {
    const whole = (text: string) => text.split(word).some((rest, at) => at > 0 && !/^\d/.test(rest));
    return /\d$/.test(word) && texts.some(whole) ? whole : (text: string) => text.includes(word);
  });
  return items.filter((_, at) => tests.every((test) => test(texts[at] ?? "")));
}
