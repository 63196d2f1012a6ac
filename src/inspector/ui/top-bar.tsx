import type { ReactNode } from 'react';

export const TopBar = ({ children }: { children?: ReactNode }) => (
  <header className="top">
    <span className="brand">
      <svg viewBox="0 0 16 16" aria-hidden>
        <rect width={16} height={16} rx={4} />
        <path d="M4.5 5H8v6h3.5" />
      </svg>
      planchart
    </span>
    {children}
  </header>
);
