declare module 'virtual:planchart/recordings' {
  /** A run of each story and its inner runs, by the story's name. Storybook records them as it starts. */
  const recordings: Record<
    string,
    { id: string; status: import('planchart').RunStatus; events: import('planchart').RunEvent[] }[]
  >;
  export default recordings;
}
