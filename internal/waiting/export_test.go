package waiting

// StallsAmong is what Stalls does once it has found the overdue jobs.
var StallsAmong = stallsAmong
