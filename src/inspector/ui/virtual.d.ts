declare module 'virtual:planchart/chart' {
  const chart: import('./chart.js').Chart;
  export default chart;
}
