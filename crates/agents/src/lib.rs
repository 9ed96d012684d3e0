//! Each agent's dialect, hooks and state.
