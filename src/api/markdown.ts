const MARKUP = /[\\`*_[\]<>#|~&!$]|^[-+:]|(?<=^\d+)[.)](?= )/;
const LINKS = /:(?=\/\/)|(?<=mailto):|(?<=www)\./;
/**
 * Text that the renderer would turn into a dash, an ellipsis or a sign such as ©, which would spoil a flag like
 * `--wave`.
 */
const TYPOGRAPHY = /(?<=-)-|(?<=\. ?)\.|\((?=(?:c|r|tm)\))/;
const SPECIAL = new RegExp([MARKUP, LINKS, TYPOGRAPHY].map(({ source }) => source).join('|'), 'gi');

/**
 * Escapes a user's text for Temporal UI, which renders summaries and details as Markdown. It escapes only special
 * characters, because the renderer shows a backslash before any other. Quotation marks cannot be kept straight.
 */
export function markdownText(text: string): string {
  return (
    text
      .replace(/\s+/g, ' ')
      .trim()
      .replace(SPECIAL, '\\$&')
      // The renderer would turn 1/2 into a fraction.
      .replace(/(?<=\b\d+)\/(?=\d)/g, '&#47;')
  );
}
