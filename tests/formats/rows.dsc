belief network "Rows"
node A { type : discrete [ 2 ] = { "a0", "a1" }; }
node B { name : "Second"; type : discrete[3] = { "", "", "" }; position : (30, 40); }
/* The rows have the first parent fastest. */
node C { type : discrete [ 2 ] = { "no", "yes, sir" }; }
probability ( A ) { 0.25, 0.75; }
probability ( B ) { 0.5, 0.25, 0.25; }
probability ( C | A, B ) {
  (0, 0) : 0.1, 0.9;
  (1, 0) : 0.2, 0.8;
  (0, 1) : 0.3, 0.7;
  (1, 1) : 0.4,
    0.6
  ;
  (0, 2) : 0.5, 0.5;
  (1, 2) : 0.6, 0.4;
}
