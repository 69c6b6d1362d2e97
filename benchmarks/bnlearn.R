# Rscript bnlearn.R FOLDER CORES METHOD...
# FOLDER has `sizes` and `codes`: 32-bit integers, one column after another. A search prints its
# name, its seconds and the ends of its arcs. A score prints its name and its value for `graph`.
suppressMessages(library(bnlearn))
options(warn = -1)
given <- commandArgs(TRUE)
read <- function(name) {
  path <- file.path(given[1], name)
  readBin(path, "integer", file.size(path) / 4)
}
sizes <- read("sizes")
codes <- matrix(read("codes") + 1L, ncol = length(sizes))
columns <- lapply(seq_along(sizes), function(i) factor(codes[, i], seq_len(sizes[i])))
rows <- as.data.frame(setNames(columns, paste0("v", seq_along(sizes) - 1)))

for (method in given[-(1:2)]) {
  if (method %in% c("bic", "aic", "bde")) {
    graph <- model2network(readLines(file.path(given[1], "graph")))
    cat(method, sprintf("%.17g", score(graph, rows, type = method)), "\n")
    next
  }
  cluster <- if (method == "pc.cluster") parallel::makeCluster(as.integer(given[2]))
  seconds <- system.time(found <- switch(method,
    hill = hc(rows),
    tabu = tabu(rows),
    pc = pc.stable(rows),
    pc.cluster = pc.stable(rows, cluster = cluster)
  ))[["elapsed"]]
  if (!is.null(cluster)) parallel::stopCluster(cluster)
  cat(method, seconds, gsub("v", "", t(arcs(found))), "\n")
  flush(stdout())
}
