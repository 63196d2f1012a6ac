const priceList = (vendor: string, year: number, eur: number) =>
  `# ${vendor}\n\nPrices for ${year}\n\nStorage: €${eur} a terabyte a month\n`;

/** The note on Cirrus looks the cheapest, but is out of date. The current list is two links away. */
export const library = {
  'notes/alto.md': priceList('Alto', 2026, 21),
  'notes/borealis.md': priceList('Borealis', 2026, 18),
  'notes/cirrus.md': priceList('Cirrus', 2023, 12),
  'mail/0412.md': 'Cirrus has changed its prices for 2026. See mail/0419.md for the details.\n',
  'mail/0419.md': 'As promised, the new list is attached. See attachments/c-7731.md\n',
  'attachments/c-7731.md': priceList('Storage plans', 2026, 24),
};
