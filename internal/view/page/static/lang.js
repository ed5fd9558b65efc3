// The reader's language: the one that ?lang= names, or else the browser's. The server has the catalogue.

const named = new URLSearchParams(location.search).get("lang") ?? "";
const wanted = ["en", "zh"].includes(named) ? named : navigator.language;

/**
 * Undefined if it does not come. All of the page is then English.
 * @returns {Promise<Record<string, string> | undefined>}
 */
const fetchChinese = () => fetch("data/catalogue?lang=zh", { signal: AbortSignal.timeout(10_000) }).then((r) => r.json()).catch(() => undefined);

const translations = /^zh\b/i.test(wanted) ? await fetchChinese() : undefined;
const catalogue = new Map(Object.entries(translations ?? {}));

export const lang = translations ? "zh" : "en";
document.documentElement.lang = lang === "zh" ? "zh-CN" : lang;

/** What stands between two sentences. */
export const space = lang === "zh" ? "" : " ";

/**
 * Translates a format and fills it in. Its verbs are Go's %s and %d, which a translation reorders with %[2]s.
 * @template {string} Format
 * @param {Format} format
 * @param {Arguments<Format>} args
 */
export function t(format, ...args) {
  return fill(format, args);
}

/**
 * The same, with the format that suits the count.
 * @template {string} Format
 * @param {number} count
 * @param {string} one
 * @param {Format} other
 * @param {Arguments<Format>} args
 */
export function tn(count, one, other, ...args) {
  return fill(count === 1 ? one : other, args);
}

/**
 * @param {string} format
 * @param {unknown[]} args
 */
function fill(format, args) {
  let next = 0;
  return (catalogue.get(format) ?? format).replace(/%(?:\[(\d+)\])?([sd%])/g, (_, index, verb) => {
    if (verb === "%") return verb;
    if (index) next = Number(index) - 1;
    return String(args[next++]);
  });
}

/**
 * A value of a protobuf enum, which the catalogue has under its name in the schema.
 * @param {"OUTCOME_" | "HOOK_OUTCOME_" | "RESET_MODE_" | "RESET_PHASE_"} prefix
 * @param {string} value as JSON spells it
 */
export const enumWord = (prefix, value) => catalogue.get(prefix + value.replace("unknown", "unspecified").toUpperCase().replaceAll("-", "_")) ?? value;

/** @param {(string | number)[]} items */
export const listed = (items) => items.join(t(", "));

/** @type {(text: string, cause: string | undefined) => string} */
export const because = (text, cause) => (cause ? t("%s: %s", text, cause) : text);
