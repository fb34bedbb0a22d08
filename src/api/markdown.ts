const MARKUP = /[\\`*_[\]<>#|~&!$]|^[-+:]|(?<=^\d+)[.)](?= )/;
const LINKS = /:(?=\/\/)|(?<=mailto):|(?<=www)\./;
/** What would be typeset as a dash, an ellipsis or a sign such as ©. It would spoil `--wave` in a command to copy. */
const TYPOGRAPHY = /(?<=-)-|(?<=\. ?)\.|\((?=(?:c|r|tm)\))/;
const SPECIAL = new RegExp([MARKUP, LINKS, TYPOGRAPHY].map(({ source }) => source).join('|'), 'gi');

/**
 * Makes a user's text show as it is in Temporal UI, which renders summaries and details as Markdown. Its renderer
 * keeps a backslash before any character that it gives no meaning to, and curls quotation marks whatever is done.
 */
export function markdownText(text: string): string {
  return (
    text
      .replace(/\s+/g, ' ')
      .trim()
      .replace(SPECIAL, '\\$&')
      // Or 1/2 would become a fraction.
      .replace(/(?<=\b\d+)\/(?=\d)/g, '&#47;')
  );
}
