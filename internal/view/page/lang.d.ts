/** The arguments that a format takes: a number for each %d, and a text for any other verb. Only a literal is a format. */
type Arguments<Format extends string> =
  string extends Format ? never
  : Format extends `${string}%${infer Verb}${infer Rest}`
    ? Verb extends "%" ? Arguments<Rest> : [Verb extends "d" ? number : string, ...Arguments<Rest>]
    : [];
