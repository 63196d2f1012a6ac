import chart from 'virtual:planchart/chart';
import './page.css';

document.title = chart.initial;
