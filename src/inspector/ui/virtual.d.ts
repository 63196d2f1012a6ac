declare module 'virtual:planchart/charts' {
  const charts: import('./chart.js').Charts;
  export default charts;
}
