// Draws the install times as an SVG bar chart.
const TOOLS = {
  helm: 'Helm',
  kubectl: 'kubectl',
  chart: 'Fitout, chart',
  inline: 'Fitout, inline',
  floor: 'The floor',
};
const PANELS = [
  { title: '100 addons', unit: 's', key: (tool) => `100 addons, ${tool} (s)`, digits: 1 },
  { title: 'One addon', unit: 'ms', key: (tool) => `one addon, ${tool} (ms)`, digits: 0 },
];
const PANEL = { width: 390, labels: 105, bar: 205, row: 30, top: 44 };

/** A bar is a median, and the line on it runs from the fastest round to the slowest. */
export function chartOf(samples, medians) {
  const tools = Object.keys(TOOLS).filter((tool) => medians.has(PANELS[0].key(tool)));
  const [width, height] = [PANELS.length * PANEL.width, PANEL.top + tools.length * PANEL.row + 30];
  const panels = PANELS.flatMap(({ title, unit, key, digits }, column) => {
    const left = column * PANEL.width + PANEL.labels;
    const longest = Math.max(...tools.flatMap((tool) => samples.get(key(tool))));
    const x = (value) => Math.round(left + (value / longest) * PANEL.bar);
    const rows = tools.flatMap((tool, row) => {
      const [y, value, runs] = [PANEL.top + row * PANEL.row, medians.get(key(tool)), samples.get(key(tool))];
      const fill = TOOLS[tool].startsWith('Fitout') ? '#2f6fde' : '#b4bcc6';
      return [
        `<text x="${left - 8}" y="${y + 15}" text-anchor="end">${TOOLS[tool]}</text>`,
        `<rect x="${left}" y="${y}" width="${x(value) - left}" height="20" fill="${fill}"/>`,
        `<path d="M${x(Math.min(...runs))} ${y + 10}H${x(Math.max(...runs))}" stroke="#1f2328"/>`,
        `<text x="${x(Math.max(...runs)) + 6}" y="${y + 15}">${value.toFixed(digits)} ${unit}</text>`,
      ];
    });
    return [`<text x="${left}" y="28" font-weight="bold">${title}, until ready</text>`, ...rows];
  });
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" font-family="sans-serif" font-size="13">`,
    `<rect width="${width}" height="${height}" fill="#fff"/>`,
    ...panels,
    `<text x="${PANEL.labels}" y="${height - 12}" fill="#59636e">Shorter is better. Bars are medians, and lines span the rounds. The kubelet is simulated.</text>`,
    '</svg>\n',
  ].join('\n');
}
